// BatchGet and BatchWrite on documents. Each read's writes leave as it returns.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import {
  BatchGetCommand,
  BatchWriteCommand,
  DynamoDBDocumentClient,
  GetCommand,
  ScanCommand,
} from '@aws-sdk/lib-dynamodb';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import { chunks, perBatch } from './batches.ts';
import { tuned } from './client.ts';

type Doc = ReturnType<typeof unmarshall>;

const db = DynamoDBDocumentClient.from(new DynamoDBClient(tuned));
const perOrders = (handle: (orders: Doc[]) => Promise<unknown>) =>
  perBatch((images) => handle(images.map((image) => unmarshall(image))));

function write(docs: Doc[]) {
  return Promise.all(
    chunks(docs, 25).map(async (chunk) => {
      let output: object[] | undefined = chunk.map((Item) => ({ PutRequest: { Item } }));
      while (output?.length)
        output = (await db.send(new BatchWriteCommand({ RequestItems: { output } }))).UnprocessedItems
          ?.output;
    }),
  );
}

async function read(ids: string[]) {
  const found = new Map<string, Doc>();
  for (let Keys: Doc[] | undefined = [...new Set(ids)].map((id) => ({ id })); Keys?.length;) {
    const { Responses, UnprocessedKeys } = await db.send(
      new BatchGetCommand({ RequestItems: { lookup: { Keys, ConsistentRead: true } } }),
    );
    for (const doc of Responses!.lookup!) found.set(doc.id, doc);
    Keys = UnprocessedKeys?.lookup?.Keys;
  }
  return found;
}

export const enrich = perOrders(async (orders) => {
  const { Item } = await db.send(
    new GetCommand({ TableName: 'lookup', Key: { id: 'prices' }, ConsistentRead: true }),
  );
  await write(orders.map((order) => ({ ...order, price: Item!.bySymbol[order.symbol] })));
});

export const join = perOrders((orders) =>
  Promise.all(
    chunks(orders, 100).map(async (chunk) => {
      const customers = await read(chunk.map(({ customer }) => customer));
      await write(chunk.map((order) => ({ ...order, customerName: customers.get(order.customer)!.name })));
    }),
  ),
);

export const copy = perOrders(write);
export { copy as hotKeys };
export const filter = perOrders((orders) => write(orders.filter(({ quantity }) => quantity < 0)));

export async function backfill({ segment }: { segment: number }) {
  let ExclusiveStartKey: Doc | undefined;
  do {
    const scan = {
      TableName: 'source',
      ConsistentRead: true,
      Segment: segment,
      TotalSegments: 4,
      Limit: 1000,
      ExclusiveStartKey,
    };
    const page = await db.send(new ScanCommand(scan));
    await write(page.Items!);
    ExclusiveStartKey = page.LastEvaluatedKey;
  } while (ExclusiveStartKey);
}

/** It keeps nothing with which to undo. */
export async function onDeploy() {
  await write(Array.from({ length: 10_000 }, (_, n) => ({ id: `row-${n}`, n })));
}
