import { DynamoDB, type AttributeValue } from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';
import { LocalAws } from '../../../lib/local/aws/local-aws.ts';
import { arn } from '../../../lib/local/aws/protocol.ts';
import { schemaFor } from '../../../lib/local/simulator/simulated-table.ts';

type Item = Record<string, AttributeValue>;
type Job = (client: DynamoDB) => Promise<unknown>;

const LAMBDA = arn('lambda', 'function:probe');

export interface World {
  readonly aws: LocalAws;
  /** The client of an outside program, which no fault strikes. */
  readonly db: DynamoDB;
  /** The stream of `things` so far, as in `INSERT a`. */
  readonly records: string[];
  /** Runs `job` in a Lambda, with a client that never retries. */
  readonly inLambda: <T>(job: (client: DynamoDB) => Promise<T>) => Promise<T>;
  /** The attribute `n` of every item of a table, by id. */
  readonly numbers: (table?: string) => Promise<Record<string, number>>;
}

/** A local AWS with the tables `things`, which has a stream and the index `byColour`, and `others`. */
export async function world(projection = 'ALL'): Promise<World> {
  const aws = await LocalAws.start();
  const db = new DynamoDB({ ...aws.clientConfig, maxAttempts: 1 });
  onTestFinished(() => aws.close().then(() => db.destroy()));
  const schema = schemaFor('things', { indexes: { byColour: { partitionKey: 'colour' } } });
  const { stream } = await aws.dynamodb.createTable(schema, 'NEW_AND_OLD_IMAGES', projection);
  await aws.dynamodb.createTable(schemaFor('others', {}));

  const records: string[] = [];
  stream?.read(({ id, json }) => records.push(`${JSON.parse(json).eventName} ${id}`));

  let nextJob: Job;
  let outcome: Promise<unknown>;
  aws.lambda.functions.set(LAMBDA, {
    timeoutSeconds: 60,
    start(environment) {
      const client = new DynamoDB({ ...environment.aws, maxAttempts: 1 });
      async function invoke(): Promise<void> {
        outcome = nextJob(client);
        await Promise.allSettled([outcome]);
      }
      return { invoke, close: async () => client.destroy() };
    },
  });

  async function inLambda<T>(job: (client: DynamoDB) => Promise<T>): Promise<T> {
    nextJob = job;
    await aws.lambda.invoke(LAMBDA, {});
    return outcome as Promise<T>;
  }

  async function numbers(table = 'things'): Promise<Record<string, number>> {
    const { Items = [] } = await db.scan({ TableName: table });
    return Object.fromEntries(Items.map((found) => [found['_id']?.S, Number(found['n']?.N)]));
  }

  return { aws, db, records, inLambda, numbers };
}

export function key(id: string): Item {
  return { _id: { S: id } };
}

export function item(id: string, n: number, more: Item = {}): Item {
  return { ...key(id), n: { N: String(n) }, ...more };
}

export function put(id: string, n: number, more: Item = {}): { TableName: string; Item: Item } {
  return { TableName: 'things', Item: item(id, n, more) };
}

export function at(id: string): { TableName: string; Key: Item } {
  return { TableName: 'things', Key: key(id) };
}

export function add(id: string, amount: number) {
  const ExpressionAttributeValues = { ':amount': { N: String(amount) } };
  return { ...at(id), UpdateExpression: 'ADD n :amount', ExpressionAttributeValues };
}

export function padding(bytes: number): Item {
  return { pad: { S: 'x'.repeat(bytes) } };
}
