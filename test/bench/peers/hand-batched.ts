// As fast as the SDK goes: attribute values are never unmarshalled, and each read's writes leave as it returns.
import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  ScanCommand,
  type AttributeValue,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb';
import type { DynamoDBStreamEvent } from 'aws-lambda';
import { tuned } from './client.ts';

type Item = Record<string, AttributeValue>;

const db = new DynamoDBClient({ ...tuned, cacheMiddleware: true });

function chunks<T>(all: T[], size: number) {
  return Array.from({ length: Math.ceil(all.length / size) }, (_, index) =>
    all.slice(index * size, (index + 1) * size),
  );
}

function perBatch(handle: (orders: Item[]) => Promise<unknown>) {
  return async ({ Records }: DynamoDBStreamEvent) => {
    // BatchWriteItem refuses two writes to one item, so the last stands.
    const orders = new Map(
      Records.map(({ dynamodb }) => [dynamodb!.Keys!.id!.S, dynamodb!.NewImage as Item]),
    );
    await handle([...orders.values()]);
    return { batchItemFailures: [] };
  };
}

function write(items: Item[]) {
  return Promise.all(
    chunks(items, 25).map(async (chunk) => {
      let output: WriteRequest[] | undefined = chunk.map((Item) => ({ PutRequest: { Item } }));
      while (output?.length)
        output = (await db.send(new BatchWriteItemCommand({ RequestItems: { output } }))).UnprocessedItems
          ?.output;
    }),
  );
}

async function read(ids: string[]) {
  const found = new Map<string, Item>();
  for (let Keys: Item[] | undefined = [...new Set(ids)].map((S) => ({ id: { S } })); Keys?.length;) {
    const { Responses, UnprocessedKeys } = await db.send(
      new BatchGetItemCommand({ RequestItems: { lookup: { Keys, ConsistentRead: true } } }),
    );
    for (const item of Responses!.lookup!) found.set(item.id!.S!, item);
    Keys = UnprocessedKeys?.lookup?.Keys;
  }
  return found;
}

export const enrich = perBatch(async (orders) => {
  const { Item } = await db.send(
    new GetItemCommand({ TableName: 'lookup', Key: { id: { S: 'prices' } }, ConsistentRead: true }),
  );
  await write(orders.map((order) => ({ ...order, price: Item!.bySymbol!.M![order.symbol!.S!]! })));
});

export const join = perBatch((orders) =>
  Promise.all(
    chunks(orders, 100).map(async (chunk) => {
      const customers = await read(chunk.map(({ customer }) => customer!.S!));
      await write(
        chunk.map((order) => ({ ...order, customerName: customers.get(order.customer!.S!)!.name! })),
      );
    }),
  ),
);

export const copy = perBatch(write);
export { copy as hotKeys };
export const filter = perBatch((orders) => write(orders.filter(({ quantity }) => Number(quantity!.N) < 0)));

export async function backfill({ segment }: { segment: number }) {
  let ExclusiveStartKey: Item | undefined;
  do {
    const page = await db.send(
      new ScanCommand({
        TableName: 'source',
        ConsistentRead: true,
        Segment: segment,
        TotalSegments: 4,
        Limit: 1000,
        ExclusiveStartKey,
      }),
    );
    await write(page.Items!);
    ExclusiveStartKey = page.LastEvaluatedKey;
  } while (ExclusiveStartKey);
}

/** It keeps nothing with which to undo. */
export async function onDeploy() {
  await write(Array.from({ length: 10_000 }, (_, n) => ({ id: { S: `row-${n}` }, n: { N: String(n) } })));
}
