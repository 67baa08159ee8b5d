import type { Input } from '../aws/dynamo-actions.ts';
import { sameAttribute } from '../../core/items/content.ts';
import { getOwn, keyAttributes, type Attribute, type Item } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { Address } from './address.ts';

/** An expression holds 4 KB and 300 operators. */
const MAX_CLAUSES = 130;

export type ConditionalWrite = {
  /** The condition misses changes that the write would destroy, so the item must be read just before. */
  readonly blind: boolean;
} & (
  | { readonly action: 'PutItem'; readonly input: Input<'PutItem'> }
  | { readonly action: 'UpdateItem'; readonly input: Input<'UpdateItem'> }
  | { readonly action: 'DeleteItem'; readonly input: Input<'DeleteItem'> }
);

/**
 * The request for "make the item `next` if it still equals `expected`". No condition can say "and has no
 * other attribute", so an existing item is updated attribute by attribute, which spares any added since.
 */
export function conditionalWrite(
  { table, id }: Address,
  expected: Item | undefined,
  next: Item | undefined,
): ConditionalWrite {
  const terms = new Terms();
  const [TableName, Key] = [table.name, keyOf(table, id)];
  const partitionKey = terms.name(table.partitionKey.name);
  if (!expected) {
    const input = {
      TableName,
      Item: next,
      ConditionExpression: `attribute_not_exists(${partitionKey})`,
      ...terms.all(),
    };
    return { action: 'PutItem', input, blind: false };
  }

  const names = new Set([...Object.keys(next ?? {}), ...Object.keys(expected)]);
  for (const { name } of keyAttributes(table)) names.delete(name);
  const changed = [...names].filter(
    (name) => !sameAttribute(getOwn(expected, name), next && getOwn(next, name)),
  );
  const clauses = [...new Set([...changed, ...names])].slice(0, MAX_CLAUSES).map((name) => {
    const value = getOwn(expected, name);
    return value ? `${terms.name(name)}=${terms.value(value)}` : `attribute_not_exists(${terms.name(name)})`;
  });
  const ConditionExpression = [`attribute_exists(${partitionKey})`, ...clauses].join(' AND ');

  if (!next)
    return {
      action: 'DeleteItem',
      input: { TableName, Key, ConditionExpression, ...terms.all() },
      blind: true,
    };
  if (changed.length > MAX_CLAUSES) {
    return {
      action: 'PutItem',
      input: { TableName, Item: next, ConditionExpression, ...terms.all() },
      blind: true,
    };
  }
  const set = changed
    .filter((name) => Object.hasOwn(next, name))
    .map((name) => `${terms.name(name)}=${terms.value(next[name]!)}`);
  const remove = changed.filter((name) => !Object.hasOwn(next, name)).map((name) => terms.name(name));
  const UpdateExpression = [section('SET', set), section('REMOVE', remove)].join(' ').trim();
  return {
    action: 'UpdateItem',
    input: { TableName, Key, UpdateExpression, ConditionExpression, ...terms.all() },
    blind: false,
  };
}

function section(keyword: string, parts: string[]): string {
  return parts.length > 0 ? `${keyword} ${parts.join()}` : '';
}

/** Hands out placeholders, so that no name or value of a user's ever stands in an expression. */
export class Terms {
  private readonly names = new Map<string, string>();
  private readonly values: [string, Attribute][] = [];

  name(name: string): string {
    if (!this.names.has(name)) this.names.set(name, `#${this.names.size.toString(36)}`);
    return this.names.get(name)!;
  }

  value(value: Attribute): string {
    const placeholder = `:${this.values.length.toString(36)}`;
    this.values.push([placeholder, value]);
    return placeholder;
  }

  all(): { ExpressionAttributeNames: Record<string, string>; ExpressionAttributeValues?: Item } {
    return {
      ExpressionAttributeNames: Object.fromEntries(
        Array.from(this.names, ([name, placeholder]) => [placeholder, name]),
      ),
      ExpressionAttributeValues: this.values.length > 0 ? Object.fromEntries(this.values) : undefined,
    };
  }
}
