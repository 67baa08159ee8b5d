import { BatchProcessor, EventType, processPartialResponse } from '@aws-lambda-powertools/batch';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocumentClient, GetCommand, PutCommand, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { unmarshall } from '@aws-sdk/util-dynamodb';
import type { Context, DynamoDBRecord, DynamoDBStreamEvent } from 'aws-lambda';
import pLimit from 'p-limit';
import { tuned } from './client.ts';

type Order = ReturnType<typeof unmarshall>;

const db = DynamoDBDocumentClient.from(new DynamoDBClient(tuned));
const processor = new BatchProcessor(EventType.DynamoDBStreams);

export function perRecord(handle: (order: Order) => Promise<unknown>) {
  const handler = (record: DynamoDBRecord) => handle(unmarshall(record.dynamodb!.NewImage as never));
  return (event: DynamoDBStreamEvent, context: Context) =>
    processPartialResponse(event, handler, processor, { context });
}

export const get = async (id: string) =>
  (await db.send(new GetCommand({ TableName: 'lookup', Key: { id }, ConsistentRead: true }))).Item!;
export const put = (Item: Order) => db.send(new PutCommand({ TableName: 'output', Item }));

export const enrich = perRecord(async (order) =>
  put({ ...order, price: (await get('prices')).bySymbol[order.symbol] }),
);
export const join = perRecord(async (order) =>
  put({ ...order, customerName: (await get(order.customer)).name }),
);
export const copy = perRecord(put);
export const filter = perRecord(async (order) => order.quantity < 0 && put(order));

/** Its parallel mode keeps no order, so each item's writes are chained. */
const latest = new Map<string, Promise<unknown>>();
export const hotKeys = perRecord((order) => {
  const written = (latest.get(order.id) ?? Promise.resolve()).then(() => put(order));
  latest.set(order.id, written);
  return written;
});

/** The request that tablewake makes: conditional on the attributes read, so that no newer write is lost. */
export const writeBack = perRecord(({ id, ...read }) => {
  const names = Object.keys(read);
  return db.send(
    new UpdateCommand({
      TableName: 'source',
      Key: { id },
      UpdateExpression: 'SET #total = :total',
      ConditionExpression: names.map((name) => `#${name} = :${name}`).join(' AND '),
      ExpressionAttributeNames: Object.fromEntries([...names, 'total'].map((name) => [`#${name}`, name])),
      ExpressionAttributeValues: {
        ...Object.fromEntries(names.map((name) => [`:${name}`, read[name]])),
        ':total': read.quantity * 2,
      },
    }),
  );
});

export const counter = perRecord(({ customer }) =>
  db.send(
    new UpdateCommand({
      TableName: 'output',
      Key: { id: customer },
      UpdateExpression: 'ADD #count :one',
      ExpressionAttributeNames: { '#count': 'count' },
      ExpressionAttributeValues: { ':one': 1 },
      ReturnValues: 'ALL_NEW',
    }),
  ),
);

const inFlight = pLimit(32);
export const webhook = perRecord(({ id, quantity }) =>
  inFlight(async () => {
    const request = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ id, quantity }),
    };
    const response = await fetch(`${process.env.AWS_ENDPOINT_URL}/hook`, request);
    await response.json();
    if (!response.ok) throw new Error('refused');
  }),
);
