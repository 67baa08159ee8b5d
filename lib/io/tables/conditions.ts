import { sameAttribute } from '../../core/items/content.ts';
import { getOwn, keyAttributes, type Item, type KeySchema } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { Input } from '../aws/dynamo-actions.ts';
import type { Address } from './address.ts';
import { Placeholders } from './placeholders.ts';

/** DynamoDB allows an expression 4 KB and 300 operators. */
const MAX_CLAUSES = 130;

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
  const partitionKey = placeholders.name(table.partitionKey.name);
  if (!expected) {
    const ConditionExpression = `attribute_not_exists(${partitionKey})`;
    const input = { TableName, Item: next, ConditionExpression, ...placeholders.all() };
    return { action: 'PutItem', input, blind: false };
  }

  const { changed, unchanged } = compareAttributes(table, expected, next ?? {});
  // If not every attribute fits in the condition, those that the write changes matter most.
  const checked = [...changed, ...unchanged].slice(0, MAX_CLAUSES);
  const clauses = checked.map((name) => stillHolds(placeholders, expected, name));
  const ConditionExpression = [`attribute_exists(${partitionKey})`, ...clauses].join(' AND ');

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

/** Sorts the attribute names of both items, apart from the key's, by whether the two differ there. */
function compareAttributes(
  schema: KeySchema,
  before: Item,
  after: Item,
): { changed: string[]; unchanged: string[] } {
  const names = new Set([...Object.keys(after), ...Object.keys(before)]);
  for (const { name } of keyAttributes(schema)) names.delete(name);
  const changed: string[] = [];
  const unchanged: string[] = [];
  for (const name of names) {
    if (sameAttribute(getOwn(before, name), getOwn(after, name))) unchanged.push(name);
    else changed.push(name);
  }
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
