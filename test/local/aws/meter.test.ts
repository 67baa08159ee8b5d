import type { DynamoDB } from '@aws-sdk/client-dynamodb';
import { expect, test } from 'vitest';
import { ignore } from '../../../lib/core/deferred.ts';
import { add, at, item, key, padding, put, world } from './dynamodb-world.ts';

type Request = (client: DynamoDB) => Promise<unknown>;

const RED = { colour: { S: 'red' } };
const IS_NEW = { ConditionExpression: 'attribute_not_exists(n)' };
const CONSISTENT = { ConsistentRead: true };
/** The size of an item with an id of three letters, a number of one digit and an empty padding. */
const BASE_BYTES = 12;

/** Measures a Lambda's request on the items `one` (small), `big` (9,000 bytes) and `red` (1,500, and indexed). */
async function measure(request: Request, projection?: string): Promise<unknown> {
  const { aws, db, inLambda } = await world(projection);
  await db.putItem(put('one', 1));
  await db.putItem(put('big', 1, padding(9000)));
  await db.putItem(put('red', 1, { ...RED, ...padding(1500) }));
  await inLambda(request).catch(ignore);
  return aws.dynamodb.meter.usage;
}

const query = (colour: string) => ({
  TableName: 'things',
  IndexName: 'byColour',
  KeyConditionExpression: 'colour = :colour',
  ExpressionAttributeValues: { ':colour': { S: colour } },
});

test.each<[string, number, Request]>([
  ['a consistent get', 3, (db) => db.getItem({ ...at('big'), ...CONSISTENT })],
  ['a get of one attribute', 1.5, (db) => db.getItem({ ...at('big'), ProjectionExpression: 'n' })],
  ['a get of a missing item', 0.5, (db) => db.getItem(at('none'))],
  [
    'a batch',
    5,
    (db) =>
      db.batchGetItem({ RequestItems: { things: { Keys: ['one', 'big', 'none'].map(key), ...CONSISTENT } } }),
  ],
  [
    'a scan that filters all out',
    3,
    (db) => db.scan({ TableName: 'things', FilterExpression: 'attribute_exists(x)', ...CONSISTENT }),
  ],
  ['a query of an index', 0.5, (db) => db.query(query('red'))],
  ['a query that finds nothing', 0.5, (db) => db.query(query('blue'))],
  [
    'a transaction',
    8,
    (db) => db.transactGetItems({ TransactItems: [{ Get: at('big') }, { Get: at('none') }] }),
  ],
])('%s takes %d read units', async (_name, readUnits, request) => {
  expect(await measure(request)).toEqual({ requests: 1, readUnits, writeUnits: 0 });
});

test.each<[string, number, Request]>([
  ['a put of exactly 1 KB', 1, (db) => db.putItem(put('new', 1, padding(1024 - BASE_BYTES)))],
  ['a put of one byte more', 2, (db) => db.putItem(put('new', 1, padding(1025 - BASE_BYTES)))],
  ['a put of 600 two-byte letters', 2, (db) => db.putItem(put('new', 1, { pad: { S: 'é'.repeat(600) } }))],
  ['a small put over a large item', 9, (db) => db.putItem(put('big', 1))],
  ['a small update of a large item', 9, (db) => db.updateItem(add('big', 1))],
  ['a delete of a missing item', 1, (db) => db.deleteItem(at('none'))],
  ['a failed condition', 2, (db) => db.putItem({ ...put('red', 1, padding(9000)), ...IS_NEW })],
  ['an invalid request', 0, (db) => db.putItem({ TableName: 'things', Item: RED })],
  [
    'a batch',
    10,
    (db) =>
      db.batchWriteItem({
        RequestItems: {
          things: [{ PutRequest: { Item: item('new', 1) } }, { DeleteRequest: { Key: key('big') } }],
        },
      }),
  ],
  ['an insert into an index', 2, (db) => db.putItem(put('new', 1, RED))],
  ['a delete from an index', 4, (db) => db.deleteItem(at('red'))],
  ['a change that an index holds', 4, (db) => db.updateItem(add('red', 1))],
  ['a change of an index key', 5, (db) => db.putItem(put('red', 1, { colour: { S: 'blue' } }))],
  ['a write of an indexed item that changes nothing', 2, (db) => db.updateItem(add('red', 0))],
  [
    'a transaction with a check and an index',
    8,
    (db) =>
      db.transactWriteItems({
        TransactItems: [{ Update: add('red', 1) }, { ConditionCheck: { ...at('none'), ...IS_NEW } }],
      }),
  ],
  [
    'a cancelled transaction',
    22,
    (db) =>
      db.transactWriteItems({
        TransactItems: [{ Update: add('red', 1) }, { Delete: { ...at('big'), ...IS_NEW } }],
      }),
  ],
])('%s takes %d write units', async (_name, writeUnits, request) => {
  expect(await measure(request)).toEqual({ requests: 1, readUnits: 0, writeUnits });
});

test('an index is charged only for the attributes that it holds', async () => {
  expect(await measure((db) => db.updateItem(add('red', 1)), 'KEYS_ONLY')).toMatchObject({ writeUnits: 2 });
  expect(await measure((db) => db.deleteItem(at('red')), 'KEYS_ONLY')).toMatchObject({ writeUnits: 3 });
});

test('a repeated transaction is charged as a read', async () => {
  const request = { ClientRequestToken: 'token', TransactItems: [{ Delete: at('big') }] };
  const twice: Request = (db) => db.transactWriteItems(request).then(() => db.transactWriteItems(request));
  expect(await measure(twice)).toEqual({ requests: 2, readUnits: 6, writeUnits: 18 });
});

test('what a page or a batch leaves for later is not charged', async () => {
  const { aws, db, inLambda } = await world();
  const ids = ['aaa', 'bbb', 'ccc', 'ddd', 'eee', 'fff'];
  for (const id of ids) await db.putItem(put(id, 1, padding(75 * 4096 - BASE_BYTES)));
  await inLambda((client) => client.scan({ TableName: 'things', Limit: 2, ...CONSISTENT }));
  expect(aws.dynamodb.meter.usage.readUnits).toBe(2 * 75);
  const RequestItems = { things: { Keys: ids.map(key), ...CONSISTENT } };
  const { Responses } = await inLambda((client) => client.batchGetItem({ RequestItems }));
  expect(Responses?.['things']).toHaveLength(4);
  expect(aws.dynamodb.meter.usage.readUnits).toBe((2 + 4) * 75);
});
