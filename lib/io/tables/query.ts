import type { Input } from '../aws/dynamo-actions.ts';
import { TableError } from '../../core/errors.ts';
import type { Item, KeyAttribute, TableSchema } from '../../core/items/item.ts';
import { keyPart } from '../../core/items/keys.ts';
import { Terms } from './conditions.ts';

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

/** Checks a handler's query and gives the request for its first page. */
export function firstPage(table: TableSchema, query: Query): QueryInput {
  const { index, partition, sort, descending, limit } = query ?? {};
  const schema = index === undefined ? table : table.indexes.find(({ name }) => name === index);
  if (!schema) {
    const known = table.indexes.map(({ name }) => name).join(', ') || 'none';
    throw new TableError(`Table ${table.name} has no index "${index}". Its indexes: ${known}.`);
  }
  if (limit !== undefined && !(Number.isInteger(limit) && limit > 0))
    throw new TableError('A query limit must be a whole number above 0.');
  const terms = new Terms();
  const clauses = [
    `${terms.name(schema.partitionKey.name)}=${terms.value(keyPart(schema.partitionKey, partition, 0))}`,
  ];
  if (sort !== undefined) {
    if (!schema.sortKey) throw new TableError(`The query has "sort", but ${schema.name} has no sort key.`);
    clauses.push(sortClause(terms, schema.sortKey, sort));
  }
  return {
    TableName: table.name,
    IndexName: index,
    ConsistentRead: index === undefined,
    KeyConditionExpression: clauses.join(' AND '),
    ScanIndexForward: !descending,
    ...terms.all(),
  };
}

function sortClause(terms: Terms, key: KeyAttribute, sort: NonNullable<Query['sort']>): string {
  const name = terms.name(key.name);
  const value = (given: unknown): string => terms.value(keyPart(key, given, 1));
  const given = Object.entries(sort ?? {}).flatMap(([option, bound]) =>
    bound === undefined ? [] : [option],
  );
  switch (given.sort().join()) {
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
