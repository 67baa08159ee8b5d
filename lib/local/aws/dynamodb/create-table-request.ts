import { keyAttributes, type KeySchema, type TableSchema } from '../../../core/items/item.ts';
import type { Json } from '../protocol.ts';

/** The CreateTable request for a schema. Every index becomes a global one, with the given projection. */
export function createTableRequest(schema: TableSchema, view: string | undefined, projection: string): Json {
  const indexes = schema.indexes.map((index) => ({
    IndexName: index.name,
    KeySchema: encodeKeys(index),
    Projection: { ProjectionType: projection },
  }));
  return {
    TableName: schema.name,
    BillingMode: 'PAY_PER_REQUEST',
    KeySchema: encodeKeys(schema),
    AttributeDefinitions: attributeDefinitions(schema),
    GlobalSecondaryIndexes: indexes.length > 0 ? indexes : undefined,
    StreamSpecification: { StreamEnabled: view !== undefined, StreamViewType: view },
  };
}

function encodeKeys({ partitionKey, sortKey }: KeySchema): Json[] {
  const keys = [{ AttributeName: partitionKey.name, KeyType: 'HASH' }];
  if (sortKey) keys.push({ AttributeName: sortKey.name, KeyType: 'RANGE' });
  return keys;
}

/** An attribute is defined once, even if it is a key of the table and of several indexes. */
function attributeDefinitions(schema: TableSchema): Json[] {
  const attributes = [schema, ...schema.indexes].flatMap(keyAttributes);
  const types = new Map(attributes.map(({ name, type }) => [name, type]));
  return Array.from(types, ([name, type]) => ({ AttributeName: name, AttributeType: type }));
}
