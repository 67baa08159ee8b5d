import { SECOND } from '../../core/clock.ts';
import { changedAttributes } from '../../core/items/content.ts';
import { getOwn, keyAttributes, RESERVED, type Item, type KeySchema } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { LazyItem } from '../../core/items/lazy-item.ts';
import type { Input, TransactionAction } from '../aws/dynamo-actions.ts';
import type { Address } from './address.ts';
import { Placeholders } from './placeholders.ts';

/** DynamoDB allows an expression 4 KB and 300 operators. */
const MAX_CLAUSES = 130;
const SHORTEST_ATTRIBUTE = '"a":{"S":""}';

export type ConditionalWrite = {
  /** The write could destroy a change that its condition cannot see, so the item must be read just before. */
  readonly blind: boolean;
} & (
  | { readonly action: 'PutItem'; readonly input: Input<'PutItem'> }
  | { readonly action: 'UpdateItem'; readonly input: Input<'UpdateItem'> }
  | { readonly action: 'DeleteItem'; readonly input: Input<'DeleteItem'> }
);

/**
 * The request for "make the item `next` if it still equals `expected`".
 *
 * A condition can compare the attributes that we know of, but it cannot say "and the item has no others". Replacing
 * the whole item would therefore destroy an attribute that someone has added since. So an existing item is updated
 * attribute by attribute. A delete cannot work that way, nor can a change too large for one expression: those are blind.
 */
export function conditionalWrite(
  { table, id }: Address,
  expected: Item | undefined,
  next: Item | undefined,
): ConditionalWrite {
  const placeholders = new Placeholders();
  const TableName = table.name;
  if (!expected) {
    const ConditionExpression = condition(placeholders, table, undefined, []);
    const input = { TableName, Item: next, ConditionExpression, ...placeholders.all() };
    return { action: 'PutItem', input, blind: false };
  }

  const { changed, unchanged } = compareAttributes(table, expected, next ?? {});
  // If not every attribute fits in the condition, those that the write changes matter most.
  const ConditionExpression = condition(placeholders, table, expected, [...changed, ...unchanged]);

  const Key = keyOf(table, id);
  if (!next) {
    const input = { TableName, Key, ConditionExpression, ...placeholders.all() };
    return { action: 'DeleteItem', input, blind: true };
  }
  if (changed.length > MAX_CLAUSES) {
    const input = { TableName, Item: next, ConditionExpression, ...placeholders.all() };
    return { action: 'PutItem', input, blind: true };
  }
  const UpdateExpression = updateExpression(placeholders, next, changed);
  const input = { TableName, Key, UpdateExpression, ConditionExpression, ...placeholders.all() };
  return { action: 'UpdateItem', input, blind: false };
}

/** Whether an item has more attributes than one condition can check. */
export function isWide(item: Item | undefined): boolean {
  return item !== undefined && Object.keys(item).length > MAX_CLAUSES;
}

/** Whether the condition of a write from `expected` to `next` covers every attribute that it changes, and a mark. */
export function fitsInCondition(table: KeySchema, expected: LazyItem, next: LazyItem): boolean {
  // Most items are too short to have that many attributes, and need not be parsed.
  const characters = (expected.json?.length ?? 0) + (next.json?.length ?? 0);
  if (characters < MAX_CLAUSES * SHORTEST_ATTRIBUTE.length || !expected.item) return true;
  return compareAttributes(table, expected.item, next.item ?? {}).changed.length < MAX_CLAUSES;
}

/** The action that cancels a transaction unless the item still equals `expected`. */
export function conditionCheck({ table, id }: Address, expected: Item | undefined): TransactionAction {
  const placeholders = new Placeholders();
  const { changed: names } = compareAttributes(table, expected ?? {}, {});
  const ConditionExpression = condition(placeholders, table, expected, names);
  const Key = keyOf(table, id);
  return { ConditionCheck: { TableName: table.name, Key, ConditionExpression, ...placeholders.all() } };
}

/**
 * The action that adds to counters, whatever their totals are by then. It is refused for an item in which a plain
 * addition would be wrong: one that has expired, has the reserved attribute, or has something else in a counter's place.
 */
export function addition(
  { table, id }: Address,
  amounts: ReadonlyMap<string, string>,
  now: number,
): TransactionAction {
  const placeholders = new Placeholders();
  const clauses = [`attribute_not_exists(${placeholders.name(RESERVED)})`];
  const additions: string[] = [];
  for (const [field, by] of amounts) {
    const counter = placeholders.name(field);
    additions.push(`${counter} ${placeholders.value({ N: by })}`);
    clauses.push(
      `(attribute_not_exists(${counter}) OR attribute_type(${counter},${placeholders.value({ S: 'N' })}))`,
    );
  }
  if (table.ttlAttribute) {
    const expiry = placeholders.name(table.ttlAttribute);
    clauses.push(
      `(attribute_not_exists(${expiry}) OR ${expiry}>${placeholders.value({ N: String(now / SECOND) })})`,
    );
  }
  const expressions = {
    UpdateExpression: `ADD ${additions.join()}`,
    ConditionExpression: clauses.join(' AND '),
  };
  return { Update: { TableName: table.name, Key: keyOf(table, id), ...expressions, ...placeholders.all() } };
}

/** Says that the item is missing, or that it exists and has the expected value under each of `names`. */
function condition(
  placeholders: Placeholders,
  table: KeySchema,
  expected: Item | undefined,
  names: string[],
): string {
  const partitionKey = placeholders.name(table.partitionKey.name);
  if (!expected) return `attribute_not_exists(${partitionKey})`;
  // The mark comes first, because in a wide item it stands for all the attributes that do not fit.
  const ordered = names.includes(RESERVED) ? new Set([RESERVED, ...names]) : names;
  const clauses = Array.from(ordered)
    .slice(0, MAX_CLAUSES)
    .map((name) => stillHolds(placeholders, expected, name));
  return [`attribute_exists(${partitionKey})`, ...clauses].join(' AND ');
}

/** Sorts the attribute names of both items, apart from the key's, by whether the two differ there. */
function compareAttributes(
  schema: KeySchema,
  before: Item,
  after: Item,
): { changed: string[]; unchanged: string[] } {
  const keys = keyAttributes(schema).map(({ name }) => name);
  const changed = changedAttributes(before, after).filter((name) => !keys.includes(name));
  const accounted = new Set([...keys, ...changed]);
  const unchanged = Object.keys(after).filter((name) => !accounted.has(name));
  return { changed, unchanged };
}

function stillHolds(placeholders: Placeholders, expected: Item, name: string): string {
  const attribute = placeholders.name(name);
  const value = getOwn(expected, name);
  return value ? `${attribute}=${placeholders.value(value)}` : `attribute_not_exists(${attribute})`;
}

function updateExpression(placeholders: Placeholders, next: Item, changed: string[]): string {
  const assignments: string[] = [];
  const removals: string[] = [];
  for (const name of changed) {
    const value = getOwn(next, name);
    if (value) assignments.push(`${placeholders.name(name)}=${placeholders.value(value)}`);
    else removals.push(placeholders.name(name));
  }
  const sections: string[] = [];
  if (assignments.length > 0) sections.push(`SET ${assignments.join()}`);
  if (removals.length > 0) sections.push(`REMOVE ${removals.join()}`);
  return sections.join(' ');
}
