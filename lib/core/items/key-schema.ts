import type { IndexSchema, KeyAttribute, KeySchema } from './item.ts';

interface KeyedDefinition {
  readonly IndexName?: string;
  readonly KeySchema?: readonly { readonly AttributeName?: string; readonly KeyType?: string }[];
}

/** A table's keys as AWS spells them: in CreateTable, in DescribeTable and in a CloudFormation template. */
export interface TableDefinition extends KeyedDefinition {
  readonly AttributeDefinitions?: readonly {
    readonly AttributeName?: string;
    readonly AttributeType?: KeyAttribute['type'];
  }[];
  readonly GlobalSecondaryIndexes?: readonly KeyedDefinition[];
  readonly LocalSecondaryIndexes?: readonly KeyedDefinition[];
}

/** The keys of a table and of its secondary indexes. */
export function decodeKeys(table: TableDefinition): KeySchema & { readonly indexes: IndexSchema[] } {
  const indexes = [...(table.GlobalSecondaryIndexes ?? []), ...(table.LocalSecondaryIndexes ?? [])];
  return {
    ...keysOf(table, table),
    indexes: indexes.map((index) => ({ name: index.IndexName ?? '', ...keysOf(table, index) })),
  };
}

function keysOf(table: TableDefinition, { KeySchema = [] }: KeyedDefinition): KeySchema {
  const attribute = (keyType: 'HASH' | 'RANGE'): KeyAttribute | undefined => {
    const name = KeySchema.find(({ KeyType }) => KeyType === keyType)?.AttributeName;
    const type = table.AttributeDefinitions?.find(
      ({ AttributeName }) => AttributeName === name,
    )?.AttributeType;
    return name === undefined || type === undefined ? undefined : { name, type };
  };
  const partitionKey = attribute('HASH');
  if (!partitionKey) throw new Error('A table or an index is defined without a partition key.');
  return { partitionKey, sortKey: attribute('RANGE') };
}
