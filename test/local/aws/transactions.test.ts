import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import { describe, expect, test, vi } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { add, at, item, key, padding, put, world } from './dynamodb-world.ts';

const EXISTS = { ConditionExpression: 'attribute_exists(n)' };
const IS_NEW = { ConditionExpression: 'attribute_not_exists(n)' };
const ALL_OLD = { ReturnValuesOnConditionCheckFailure: 'ALL_OLD' } as const;
const RED = { colour: { S: 'red' } };
const FAILED = { Code: 'ConditionalCheckFailed', Message: 'The conditional request failed' };

const puts = (count: number, more = {}): TransactWriteItem[] =>
  Array.from({ length: count }, (_, index) => ({ Put: put(`k${index}`, index, more) }));

describe('TransactWriteItems', () => {
  test('applies every kind of action across tables, with one record per changed item', async () => {
    const { db, records, numbers } = await world();
    for (const id of ['updated', 'deleted', 'checked', 'same']) await db.putItem(put(id, 1));
    records.length = 0;
    await db.transactWriteItems({
      TransactItems: [
        { Put: { ...put('new', 5), ...IS_NEW } },
        { Put: { ...put('new', 6), TableName: 'others' } },
        { Put: put('same', 1) },
        { Update: add('updated', 2) },
        { Delete: at('deleted') },
        { Delete: at('missing') },
        { ConditionCheck: { ...at('checked'), ...EXISTS } },
      ],
    });
    expect(await numbers()).toEqual({ new: 5, same: 1, updated: 3, checked: 1 });
    expect(await numbers('others')).toEqual({ new: 6 });
    expect(records.toSorted()).toEqual(['INSERT new', 'MODIFY updated', 'REMOVE deleted']);
  });

  test('a cancellation gives each action its reason, and leaves no trace', async () => {
    const { db, records, numbers } = await world();
    for (const id of ['a', 'b', 'text']) await db.putItem(put(id, 1, { s: { S: id } }));
    await db.putItem(put('large', 1, padding(300_000)));
    records.length = 0;
    const more = { ':more': { S: 'x'.repeat(200_000) } };
    const error: unknown = await db
      .transactWriteItems({
        TransactItems: [
          { Put: put('new', 1, RED) },
          { Put: { ...put('a', 2), ...IS_NEW, ...ALL_OLD } },
          { Delete: { ...at('b'), ...IS_NEW } },
          { ConditionCheck: { ...at('missing'), ...EXISTS, ...ALL_OLD } },
          { Update: { ...add('text', 1), UpdateExpression: 'ADD s :amount' } },
          {
            Update: { ...at('large'), UpdateExpression: 'SET more = :more', ExpressionAttributeValues: more },
          },
          { Delete: { TableName: 'things', Key: { _id: { N: '1' } } } },
        ],
      })
      .catch((thrown: unknown) => thrown);

    expect(error).toMatchObject({
      name: 'TransactionCanceledException',
      message:
        'Transaction cancelled, please refer cancellation reasons for specific reasons [None, ConditionalCheckFailed, ' +
        'ConditionalCheckFailed, ConditionalCheckFailed, ValidationError, ValidationError, ValidationError]',
    });
    expect(error).toHaveProperty('CancellationReasons', [
      { Code: 'None' },
      { ...FAILED, Item: item('a', 1, { s: { S: 'a' } }) },
      FAILED,
      FAILED,
      { Code: 'ValidationError', Message: 'An operand in the update expression has an incorrect data type' },
      { Code: 'ValidationError', Message: 'Item size to update has exceeded the maximum allowed size' },
      { Code: 'ValidationError', Message: 'The provided key element does not match the schema' },
    ]);
    expect(await numbers()).toEqual({ a: 1, b: 1, text: 1, large: 1 });
    expect(await db.scan({ TableName: 'things', IndexName: 'byColour' })).toMatchObject({ Count: 0 });
    expect(records).toEqual([]);
  });

  test.each<[string, TransactWriteItem[], RegExp]>([
    ['no action', [], /greater than or equal to 1/],
    ['101 actions', puts(101), /less than or equal to 100/],
    ['more than 4 MB', puts(11, padding(390_000)), /larger than 4 MB/],
    ['an item of more than 400 KB', puts(1, padding(410_000)), /Item size has exceeded/],
    ['an item twice', [...puts(1), { ConditionCheck: { ...at('k0'), ...IS_NEW } }], /multiple operations/],
    ['two kinds in one action', [{ Put: put('a', 1), Delete: at('b') }], /can only contain one of/],
    [
      'a check of nothing',
      [{ ConditionCheck: { ...at('a'), ConditionExpression: undefined } }],
      /not be null/,
    ],
    ['a bad expression', [...puts(1), { Delete: { ...at('a'), ConditionExpression: '(' } }], /Syntax error/],
    ['an empty key', [...puts(1), { Delete: at('') }], /empty string value. Key: _id/],
    ['a missing table', [...puts(1), { Delete: { ...at('a'), TableName: 'nowhere' } }], /not found/],
  ])('%s is refused as a whole', async (_name, TransactItems, message) => {
    const { db, numbers } = await world();
    await expect(db.transactWriteItems({ TransactItems })).rejects.toThrow(message);
    expect(await numbers()).toEqual({});
  });

  test('100 actions of nearly 4 MB are accepted', async () => {
    const { db, records } = await world();
    await db.transactWriteItems({ TransactItems: puts(100, padding(41_000)) });
    expect(records).toHaveLength(100);
  });

  test('its items expire, and reach a lagging index late', async () => {
    const { aws, db, numbers } = await world();
    aws.chance.faults = { indexLag: 1000 * HOUR };
    const _expiry = { N: String(Math.round((aws.timeline.now() + HOUR) / 1000)) };
    await db.transactWriteItems({
      TransactItems: [{ Put: put('a', 1, RED) }, { Put: put('b', 1, { _expiry }) }],
    });
    expect(await db.scan({ TableName: 'things', IndexName: 'byColour' })).toMatchObject({ Count: 0 });
    await aws.advance(1000 * HOUR);
    expect(await db.scan({ TableName: 'things', IndexName: 'byColour' })).toMatchObject({ Count: 1 });
    expect(await numbers()).toEqual({ a: 1 });
  });
});

test('TransactGetItems answers in order, with an empty entry for a missing item', async () => {
  const { db } = await world();
  for (const id of ['a', 'b']) await db.putItem(put(id, 1));
  const TransactItems = [
    { Get: { ...at('b'), ProjectionExpression: 'n' } },
    { Get: at('c') },
    { Get: at('a') },
  ];
  const { Responses } = await db.transactGetItems({ TransactItems });
  expect(Responses).toEqual([{ Item: { n: { N: '1' } } }, {}, { Item: item('a', 1) }]);
  const twice = [{ Get: at('a') }, { Get: at('a') }];
  await expect(db.transactGetItems({ TransactItems: twice })).rejects.toThrow('multiple operations');
});

test('a plain write whose condition fails returns the item on request', async () => {
  const { db } = await world();
  await db.putItem(put('a', 1));
  const failure = { name: 'ConditionalCheckFailedException', Item: item('a', 1) };
  await expect(db.putItem({ ...put('a', 2), ...IS_NEW, ...ALL_OLD })).rejects.toMatchObject(failure);
  await expect(db.updateItem({ ...add('a', 2), ...IS_NEW, ...ALL_OLD })).rejects.toMatchObject(failure);
  await expect(db.deleteItem({ ...at('a'), ...IS_NEW, ...ALL_OLD })).rejects.toMatchObject(failure);
  await expect(db.deleteItem({ ...at('a'), ...IS_NEW })).rejects.toMatchObject({ Item: undefined });
});

describe('a ClientRequestToken', () => {
  const request = { ClientRequestToken: 'token', TransactItems: [{ Update: add('a', 1) }] };
  const other = { ...request, TransactItems: [{ Update: add('a', 2) }] };
  const MISMATCH = { name: 'IdempotentParameterMismatchException' };

  test('makes a request count once, and refuses any other, for ten minutes', async () => {
    const { aws, db, numbers } = await world();
    await db.transactWriteItems(request);
    await aws.advance(9 * MINUTE);
    await db.transactWriteItems(request);
    await expect(db.transactWriteItems(other)).rejects.toMatchObject(MISMATCH);
    expect(await numbers()).toEqual({ a: 1 });
    await aws.advance(MINUTE);
    await db.transactWriteItems(request);
    expect(await numbers()).toEqual({ a: 2 });
  });

  test('is refused while its transaction runs', async () => {
    const { aws, numbers } = await world();
    const send = () => aws.dynamodb.handle('TransactWriteItems', request);
    expect(await Promise.allSettled([send(), send()])).toMatchObject([
      { status: 'fulfilled' },
      { reason: { name: 'TransactionInProgressException' } },
    ]);
    expect(await numbers()).toEqual({ a: 1 });
  });

  test('of a cancelled transaction serves only for the same request', async () => {
    const { db, numbers } = await world();
    const conditional = { ...request, TransactItems: [{ Update: { ...add('a', 1), ...EXISTS } }] };
    await expect(db.transactWriteItems(conditional)).rejects.toThrow('[ConditionalCheckFailed]');
    await expect(db.transactWriteItems(other)).rejects.toMatchObject(MISMATCH);
    await db.putItem(put('a', 1));
    await db.transactWriteItems(conditional);
    expect(await numbers()).toEqual({ a: 2 });
  });

  test('makes it safe to resend after a lost answer', async () => {
    const { aws, inLambda, numbers } = await world();
    const send = () => inLambda((client) => client.transactWriteItems(request));
    aws.chance.faults = { lostResponses: 1 };
    await expect(send()).rejects.toThrow('socket hang up');
    aws.chance.faults = { transactionConflict: 1 };
    await expect(send()).rejects.toMatchObject({ name: 'TransactionInProgressException' });
    aws.chance.faults = {};
    await send();
    expect(await numbers()).toEqual({ a: 1 });
  });
});

describe('faults', () => {
  const request = { TransactItems: puts(2) };

  test("a conflict cancels a Lambda's transactions, and no one else's", async () => {
    const { aws, db, inLambda, records } = await world();
    aws.chance.faults = { transactionConflict: 1 };
    await expect(inLambda((client) => client.transactWriteItems(request))).rejects.toThrow(
      /\[(None, TransactionConflict|TransactionConflict, None)\]/,
    );
    await expect(
      inLambda((client) => client.transactGetItems({ TransactItems: [{ Get: at('a') }] })),
    ).rejects.toThrow('[TransactionConflict]');
    expect(records).toEqual([]);
    await db.transactWriteItems(request);
    expect(records).toHaveLength(2);
  });

  test('a plain write conflicts only on the items of a transaction, and only for a moment', async () => {
    const { aws, db, inLambda, numbers } = await world();
    aws.chance.faults = { transactionConflict: 1 };
    // The clock flows with real time, so it is held still while the writes arrive.
    const now = vi.spyOn(aws.timeline, 'now').mockReturnValue(aws.timeline.now());
    await db.transactWriteItems(request);
    const conflict = { name: 'TransactionConflictException' };
    await expect(inLambda((client) => client.putItem(put('k0', 9)))).rejects.toMatchObject(conflict);
    await expect(inLambda((client) => client.updateItem(add('k0', 9)))).rejects.toMatchObject(conflict);
    await expect(inLambda((client) => client.deleteItem(at('k1')))).rejects.toMatchObject(conflict);
    const held = [{ PutRequest: { Item: item('k0', 9) } }, { DeleteRequest: { Key: key('k1') } }];
    const things = [...held, { PutRequest: { Item: item('free', 9) } }];
    const { UnprocessedItems } = await inLambda((client) =>
      client.batchWriteItem({ RequestItems: { things } }),
    );
    expect(UnprocessedItems).toEqual({ things: held });
    expect(await numbers()).toEqual({ k0: 0, k1: 1, free: 9 });

    now.mockRestore();
    await aws.advance(100);
    await inLambda((client) => client.batchWriteItem({ RequestItems: { things } }));
    expect(await numbers()).toEqual({ k0: 9, free: 9 });
  });

  test('throttling may cancel a transaction, and an outage of one of its tables fails it', async () => {
    const { aws, inLambda, records } = await world();
    const send = () => inLambda((client) => client.transactWriteItems(request));
    aws.chance.faults = { throttling: 1 };
    const messages = new Set<unknown>();
    for (let attempt = 0; attempt < 20; attempt++)
      await send().catch(({ message }: Error) => messages.add(message));
    expect([...messages]).toEqual(
      expect.arrayContaining(['Rate exceeded', expect.stringMatching(/ThrottlingError/)]),
    );
    aws.chance.faults = { outages: ['things'] };
    await expect(send()).rejects.toThrow('The table is unavailable.');
    expect(records).toEqual([]);
  });
});
