// Corrections for the places where dynalite answers differently from DynamoDB.
import { sameAttribute } from '../../../core/items/content.ts';
import type { Attribute, Item } from '../../../core/items/item.ts';
import { db, type Condition, type Store } from './dynalite-internals.ts';

const LOGICAL_OPERATORS = new Set(['and', 'or', 'not']);

/**
 * Dynalite tells apart the items under one index key by 24 bits of a hash, so among thousands of items some
 * replace each other. This appends the item's whole key to its key in the index. It patches dynalite's own
 * module, so it must run only once in a process.
 */
export function fixIndexKeyCollisions(): void {
  const { createKey, createIndexKey, updateIndexes } = db;

  // Queries and scans use this to find the place at which a page starts.
  db.createIndexKey = (item, table, keySchema) =>
    createIndexKey(item, table, keySchema) + createKey(item, table);

  // Writes call the original function from inside the module, so their keys are extended at the database.
  db.updateIndexes = (store, table, before, after, done) => {
    const written = after ?? before;
    if (!written) return done();
    const getIndexDb: Store['getIndexDb'] = (...names) => {
      const index = store.getIndexDb(...names);
      const suffix = createKey(written, table);
      return {
        ...index,
        put: (key, item, callback) => index.put(key + suffix, item, callback),
        del: (key, callback) => index.del(key + suffix, callback),
      };
    };
    updateIndexes({ ...store, getIndexDb }, table, before, after, done);
  };
}

/**
 * Dynalite never finds two maps or two lists equal. This makes each such comparison against `item`, and
 * replaces its operands with two booleans that compare the same way.
 */
export function fixDeepComparisons(condition: Condition, item: Item): void {
  if (LOGICAL_OPERATORS.has(condition.type)) {
    for (const part of condition.args) fixDeepComparisons(part as Condition, item);
    return;
  }
  if (condition.type !== '=' && condition.type !== '<>') return;
  const [left, right] = condition.args.map((operand) => valueOf(operand, item));
  const isMapOrList = left?.M ?? left?.L;
  if (isMapOrList && right) condition.args = [{ BOOL: true }, { BOOL: sameAttribute(left, right) }];
}

function valueOf(operand: unknown, item: Item): Attribute | undefined {
  return Array.isArray(operand) ? db.mapPath(operand, item) : (operand as Attribute);
}
