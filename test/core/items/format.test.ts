import { expect, test } from 'vitest';
import { toDocument, toItem, xattrsOf } from '../../../lib/core/items/documents.ts';
import type { Item, TableSchema } from '../../../lib/core/items/item.ts';
import { moduleCodec } from '../../../lib/core/items/values.ts';

const table: TableSchema = { name: 'table', partitionKey: { name: '_id', type: 'S' }, indexes: [] };
const stored = (reserved: Item, fields: Item = {}): Item => ({
  _id: { S: 'a' },
  ...fields,
  _tablewake: { M: { v: { N: '1' }, ...reserved } },
});

// Users' tables hold these. A change that fails here needs a new version and a migration.
test.each([
  ['a string', 'text', stored({ value: { S: 'text' } })],
  ['binary', new Uint8Array([1, 2]), stored({ value: { B: 'AQI=' } })],
  ['a number out of range', 1e308, stored({ text: { S: '{"N":"1e+308"}' } })],
  [
    'fields that are no attributes',
    { n: 1, _id: 'own', '': true },
    stored({ kept: { S: '{"_id":{"S":"own"},"":{"BOOL":true}}' } }, { n: { N: '1' } }),
  ],
])('version 1 of _tablewake holds %s', (_, document, item) => {
  expect(toItem(table, 'a', document)).toEqual(item);
  expect(toDocument(table, item, moduleCodec)).toEqual(document);
});

test('version 1 of _tablewake holds xattrs', () => {
  const item = stored({ xattrs: { S: '{"M":{"by":{"S":"me"}}}' } });
  expect(toItem(table, 'a', {}, { xattrs: { by: 'me' } })).toEqual(item);
  expect(xattrsOf(item, moduleCodec)).toEqual({ by: 'me' });
});

test('a later version is refused', () => {
  expect(() => toDocument(table, stored({ v: { N: '2' } }), moduleCodec)).toThrow('newer tablewake');
});
