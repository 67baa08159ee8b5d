import type { Item, TableSchema } from '../../core/items/item.ts';
import { addressOf, type Address } from '../../io/tables/address.ts';

/** The version of the state table's format. Every row carries it in the attribute `v`. */
export const STATE_FORMAT = 1;

/** The index that orders each shard's timer rows by due time. It holds keys only. */
export const DUE_INDEX = {
  name: 'due',
  partitionKey: { name: 'shard', type: 'N' },
  sortKey: { name: 'due', type: 'N' },
} as const;

/** The attribute by which DynamoDB deletes a row that is needed only for a time, in seconds since 1970. */
export const EXPIRES = 'expires';

export function stateSchema(name: string): TableSchema {
  return {
    name,
    partitionKey: { name: 'pk', type: 'S' },
    sortKey: { name: 'sk', type: 'S' },
    ttlAttribute: EXPIRES,
    indexes: [DUE_INDEX],
  };
}

/** The `sk` of a row that is alone under its `pk`. */
export const ALONE = '-';

export interface RowKey {
  readonly pk: string;
  /** Left out for a row that is alone under its `pk`. */
  readonly sk?: string;
}

export function rowKey({ pk, sk = ALONE }: RowKey): Item {
  return { pk: { S: pk }, sk: { S: sk } };
}

export function keyOfRow(item: Item): Required<RowKey> {
  return { pk: stringIn(item, 'pk'), sk: stringIn(item, 'sk') };
}

export function row(key: RowKey, attributes: Item): Item {
  return { ...rowKey(key), v: number(STATE_FORMAT), ...attributes };
}

export function rowId({ pk, sk = ALONE }: RowKey): string {
  return JSON.stringify([pk, sk]);
}

export function number(value: number): { N: string } {
  return { N: String(value) };
}

export function numberIn(item: Item | undefined, name: string): number | undefined {
  const text = item?.[name]?.N;
  return text === undefined ? undefined : Number(text);
}

/** Reads a string attribute that every row of its kind has. */
export function stringIn(item: Item, name: string): string {
  const text = item[name]?.S;
  if (text === undefined) throw new Error(`A row of the state table lacks the attribute ${name}.`);
  return text;
}

export function jsonIn<T>(item: Item | undefined, name: string): T | undefined {
  const text = item?.[name]?.S;
  return text === undefined ? undefined : (JSON.parse(text) as T);
}

export function rowAddress(schema: TableSchema, key: RowKey): Address {
  return addressOf(schema, rowId(key));
}
