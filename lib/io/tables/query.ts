import { TableError } from '../../core/errors.ts';
import type { Item, KeyAttribute, TableSchema } from '../../core/items/item.ts';
import { keyPart, PARTITION_KEY, SORT_KEY } from '../../core/items/keys.ts';
import type { Input } from '../aws/dynamo-actions.ts';
import { Placeholders } from './placeholders.ts';

export type KeyValue = string | number | bigint | Uint8Array;

export interface Query {
  /** The value of the partition key. */
  readonly partition: KeyValue;
  /** A secondary index to read instead of the table. A global one may lag behind it. */
  readonly index?: string;
  /** Narrows by sort key: one value, a prefix, or a range that includes its ends. */
  readonly sort?: {
    readonly equals?: KeyValue;
    readonly beginsWith?: KeyValue;
    readonly from?: KeyValue;
    readonly to?: KeyValue;
  };
  readonly descending?: boolean;
  /** The most items to give in all. */
  readonly limit?: number;
}

export type QueryInput = Input<'Query'>;

export interface Page {
  readonly items: Item[];
  /** The request for the page after this one. */
  readonly next?: QueryInput;
}

/** Checks a handler's query, which at run time may be any value, and gives the request for its first page. */
export function firstPage(table: TableSchema, query: Query): QueryInput {
  const { index, partition, sort, descending, limit } = query ?? {};
  const schema = index === undefined ? table : table.indexes.find(({ name }) => name === index);
  if (!schema) {
    const known = table.indexes.map(({ name }) => name).join(', ') || 'none';
    throw new TableError(`Table ${table.name} has no index "${index}". Its indexes: ${known}.`);
  }
  if (limit !== undefined && !(Number.isInteger(limit) && limit > 0))
    throw new TableError('A query limit must be a whole number above 0.');
  const placeholders = new Placeholders();
  const partitionName = placeholders.name(schema.partitionKey.name);
  const partitionValue = placeholders.value(keyPart(schema.partitionKey, partition, PARTITION_KEY));
  const clauses = [`${partitionName}=${partitionValue}`];
  if (sort !== undefined) {
    if (!schema.sortKey) throw new TableError(`The query has "sort", but ${schema.name} has no sort key.`);
    clauses.push(sortClause(placeholders, schema.sortKey, sort));
  }
  return {
    TableName: table.name,
    IndexName: index,
    ConsistentRead: index === undefined,
    KeyConditionExpression: clauses.join(' AND '),
    ScanIndexForward: !descending,
    ...placeholders.all(),
  };
}

function sortClause(placeholders: Placeholders, key: KeyAttribute, sort: NonNullable<Query['sort']>): string {
  const name = placeholders.name(key.name);
  const value = (bound: unknown): string => placeholders.value(keyPart(key, bound, SORT_KEY));
  const options = Object.entries(sort ?? {})
    .filter(([, bound]) => bound !== undefined)
    .map(([option]) => option);
  switch (options.sort().join()) {
    case 'equals':
      return `${name}=${value(sort.equals)}`;
    case 'beginsWith':
      return `begins_with(${name},${value(sort.beginsWith)})`;
    case 'from':
      return `${name}>=${value(sort.from)}`;
    case 'to':
      return `${name}<=${value(sort.to)}`;
    case 'from,to':
      return `${name} BETWEEN ${value(sort.from)} AND ${value(sort.to)}`;
    default:
      throw new TableError('"sort" must be { equals }, { beginsWith }, { from }, { to } or { from, to }.');
  }
}
