// As fast as the SDK goes: hand-batched, and attribute values are moved about without ever becoming documents.
import {
  BatchGetItemCommand,
  BatchWriteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb';
import { chunks, perBatch, type Image as Item } from './batches.ts';
import { tuned } from './client.ts';

const db = new DynamoDBClient({ ...tuned, cacheMiddleware: true });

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
