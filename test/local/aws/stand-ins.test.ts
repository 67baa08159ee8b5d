import type { DynamoDBStreamEvent } from 'aws-lambda';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Aws } from '../../../lib/io/aws/aws.ts';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import type { Environment } from '../../../lib/local/aws/lambda.ts';
import { LocalAws } from '../../../lib/local/aws/local-aws.ts';
import { arn } from '../../../lib/local/aws/protocol.ts';
import { schemaFor } from '../../../lib/local/simulator/simulated-table.ts';

const LAMBDA = arn('lambda', 'function:probe');

/** A local AWS with the table `things`, the schedule group `group` and one Lambda. */
async function world(handle: (event: never, environment: Environment) => unknown = () => undefined) {
  const aws = await LocalAws.start();
  const client = new Aws(aws.clientConfig);
  onTestFinished(() => aws.close().then(() => client.destroy()));
  const schema = schemaFor('things', { indexes: { byColour: { partitionKey: 'colour' } } });
  const { stream } = await aws.dynamodb.createTable(schema, 'NEW_AND_OLD_IMAGES');
  aws.scheduler.groups.set('group', new Map());
  aws.lambda.functions.set(LAMBDA, {
    timeoutSeconds: 60,
    start: (environment) => ({
      invoke: async (event) => handle(event, environment),
      close: async () => undefined,
    }),
  });
  const send = (action: string, input: object) =>
    aws.dynamodb.handle(action, { TableName: 'things', ...input });
  const put = (id: string, v: number, more = {}) =>
    send('PutItem', { Item: { _id: { S: id }, v: { N: String(v) }, ...more } });
  return { aws, client, stream: stream!, send, put };
}

const valuesOf = ({ Records }: DynamoDBStreamEvent) =>
  Records.map(({ dynamodb }) => Number(dynamodb!.NewImage!['v']!.N));

test('the ids of stream records differ between tables, even for equal writes at the same place', async () => {
  const { aws } = await world();
  const ids: string[] = [];
  for (const TableName of ['first', 'second']) {
    const { stream } = await aws.dynamodb.createTable(schemaFor(TableName), 'NEW_AND_OLD_IMAGES');
    stream!.read(({ json }) => ids.push(JSON.parse(json).eventID));
    for (const N of ['1', '2', '1'])
      await aws.dynamodb.handle('PutItem', { TableName, Item: { _id: { S: 'a' }, v: { N } } });
  }
  expect(new Set(ids).size).toBe(6);
});

describe('the stream and its mapping', () => {
  test('a write that changes nothing makes no record', async () => {
    const { stream, put, send } = await world();
    const events: string[] = [];
    stream.read(({ json }) => events.push(JSON.parse(json).eventName));
    for (const v of [1, 1, 2]) await put('a', v);
    for (const id of ['a', 'a']) await send('DeleteItem', { Key: { _id: { S: id } } });
    expect(events).toEqual(['INSERT', 'MODIFY', 'REMOVE']);
  });

  test('all from the lowest reported record comes again, and an empty identifier fails the batch', async () => {
    const batches: number[][] = [];
    const { aws, stream, put } = await world((event: DynamoDBStreamEvent) => {
      const sequence = (index: number) => event.Records[index]?.dynamodb!.SequenceNumber;
      const failed = [[sequence(3), sequence(1)], ['']][batches.push(valuesOf(event)) - 1] ?? [];
      return { batchItemFailures: failed.map((itemIdentifier) => ({ itemIdentifier })) };
    });
    for (const v of [0, 1, 2, 3, 4]) await put('a', v);
    aws.map({ stream, lambda: LAMBDA, batchSize: 4 });
    await aws.advance(MINUTE);
    expect(batches).toEqual([
      [0, 1, 2, 3],
      [1, 2, 3, 4],
      [1, 2, 3, 4],
    ]);
  });

  test('shards and splits mix items up, but keep the order of each', async () => {
    const seen: number[] = [];
    const { aws, stream, put } = await world((event: DynamoDBStreamEvent) => {
      seen.push(...valuesOf(event));
      return { batchItemFailures: [] };
    });
    aws.chance.faults = { splits: 0.5 };
    const mapping = aws.map({ stream, lambda: LAMBDA, batchSize: 2, shards: 2 });
    for (let v = 0; v < 100; v++) {
      mapping.enabled = v % 25 === 24;
      await put(`k${v % 10}`, v);
      mapping.flush();
    }
    await aws.settle();
    const written = [...Array(100).keys()];
    expect(seen).not.toEqual(written);
    expect(seen.toSorted((a, b) => (a % 10) - (b % 10))).toEqual(
      written.toSorted((a, b) => (a % 10) - (b % 10)),
    );
  });

  test('a retry starts at the checkpoint, and is cut anywhere on request', async () => {
    const batches: number[][] = [];
    const { aws, stream, put } = await world((event: DynamoDBStreamEvent) => {
      batches.push(valuesOf(event));
      return { batchItemFailures: [{ itemIdentifier: '' }] };
    });
    aws.chance.faults = { rebatching: 0.8 };
    for (const v of [0, 1, 2, 3, 4]) await put('a', v);
    aws.map({ stream, lambda: LAMBDA, batchSize: 4 });
    await aws.advance(10 * HOUR);
    expect(new Set(batches.map(String))).toEqual(new Set(['0', '0,1', '0,1,2', '0,1,2,3']));
    const growth = batches.slice(1).map((batch, index) => Math.sign(batch.length - batches[index]!.length));
    expect(growth).toEqual(expect.arrayContaining([-1, 1]));
  });

  test('a shard falls back on request, by one batch or several, and only to a checkpoint that it had', async () => {
    const batches: number[][] = [];
    const { aws, stream, put } = await world((event: DynamoDBStreamEvent) => {
      batches.push(valuesOf(event));
      return { batchItemFailures: [] };
    });
    aws.chance.faults = { checkpointFallback: 0.2, rebatching: 0.5 };
    for (let v = 0; v < 200; v++) await put('a', v);
    const mapping = aws.map({ stream, lambda: LAMBDA, batchSize: 6 });
    await aws.settle();

    const checkpoints = [0];
    const depths = new Set<number>();
    for (const batch of batches) {
      const position = checkpoints.indexOf(batch[0]!);
      expect(position).not.toBe(-1);
      depths.add(checkpoints.splice(position + 1).length);
      checkpoints.push(batch.at(-1)! + 1);
    }
    expect([...depths].sort((a, b) => a - b)).toEqual([0, 1, 2, 3, 4, 5]);
    expect([checkpoints.at(-1), mapping.backlog]).toEqual([200, 0]);
  });

  test('a fallback does not bring back records that have left the stream, or count them as lost', async () => {
    const seen: number[] = [];
    const { aws, stream, put } = await world((event: DynamoDBStreamEvent) => {
      seen.push(...valuesOf(event));
      if (seen.length > 20) aws.chance.faults = {};
      return { batchItemFailures: [] };
    });
    const mapping = aws.map({ stream, lambda: LAMBDA, batchSize: 1 });
    await put('a', 1);
    await aws.advance(25 * HOUR);
    aws.chance.faults = { checkpointFallback: 1 };
    await put('a', 2);
    await aws.settle();
    expect(seen).toEqual([1, ...Array<number>(20).fill(2)]);
    expect(mapping.trimmed).toBe(0);
  });

  test('a record that is refused for 24 hours is gone', async () => {
    const { aws, stream, put } = await world(({ Records }: DynamoDBStreamEvent) => ({
      batchItemFailures: [{ itemIdentifier: Records[0]!.dynamodb!.SequenceNumber }],
    }));
    const mapping = aws.map({ stream, lambda: LAMBDA, batchSize: 10 });
    await put('a', 1);
    await aws.advance(23 * HOUR);
    await put('b', 2);
    await aws.advance(2 * HOUR);
    expect([mapping.trimmed, mapping.backlog]).toEqual([1, 1]);
  });

  test('recurring schedules start to run when a waiting record nears the end of its retention', async () => {
    let recurringRuns = 0;
    const { aws, stream, put } = await world(({ Records }: Partial<DynamoDBStreamEvent>) => {
      if (!Records) recurringRuns++;
      return { batchItemFailures: [{ itemIdentifier: '' }] };
    });
    aws.map({ stream, lambda: LAMBDA, batchSize: 10 });
    aws.scheduler.every(5, LAMBDA, {});
    await put('a', 1);
    await aws.advance(20 * HOUR - MINUTE);
    expect(recurringRuns).toBe(0);
    await aws.advance(HOUR);
    expect(recurringRuns).toBeGreaterThan(0);
  });
});

describe('DynamoDB', () => {
  test('a condition can compare maps and lists', async () => {
    const { put, send } = await world();
    await put('a', 1, { m: { M: { l: { L: [{ N: '1' }] } } } });
    const deleteIf = (N: string) =>
      send('DeleteItem', {
        Key: { _id: { S: 'a' } },
        ConditionExpression: 'm = :m',
        ExpressionAttributeValues: { ':m': { M: { l: { L: [{ N }] } } } },
      });
    await expect(deleteIf('2')).rejects.toMatchObject({ name: 'ConditionalCheckFailedException' });
    await deleteIf('1');
    expect(await send('Scan', {})).toMatchObject({ Count: 0 });
  });

  test('an index keeps, pages and deletes items whose keys hash alike in dynalite', async () => {
    const { put, send } = await world();
    const ids = ['k2345', 'k4014'];
    for (const id of ids) await put(id, 1, { colour: { S: 'red' } });
    const first = await send('Scan', { IndexName: 'byColour', Limit: 1 });
    const second = await send('Scan', {
      IndexName: 'byColour',
      ExclusiveStartKey: first['LastEvaluatedKey'],
    });
    expect([first['Count'], second['Count']]).toEqual([1, 1]);
    await send('DeleteItem', { Key: { _id: { S: ids[0] } } });
    expect(await send('Scan', { IndexName: 'byColour' })).toMatchObject({ Items: [{ _id: { S: ids[1] } }] });
  });

  test('a global index lags on request', async () => {
    const { aws, put, send } = await world();
    aws.chance.faults = { indexLag: 1000 * HOUR };
    await put('a', 1, { colour: { S: 'red' } });
    expect(await send('Scan', { IndexName: 'byColour' })).toMatchObject({ Count: 0 });
    await aws.advance(1000 * HOUR);
    expect(await send('Scan', { IndexName: 'byColour' })).toMatchObject({ Count: 1 });
  });

  test("faults strike a Lambda's requests, and no one else's", async () => {
    const puts = ['a', 'b', 'c'].map((id) => ({ PutRequest: { Item: { _id: { S: id } } } }));
    const write = (client: Aws) => client.dynamo.send('BatchWriteItem', { RequestItems: { things: puts } });
    const { aws, client, send } = await world((_event, environment) => {
      const own = new Aws(environment.aws);
      return write(own).finally(() => own.destroy());
    });
    aws.chance.faults = { throttling: 1 };
    await expect(aws.lambda.invoke(LAMBDA, {})).rejects.toThrow(/Rate exceeded|Internal server error/);
    expect(await send('Scan', {})).toMatchObject({ Count: 0 });
    aws.chance.faults = { unprocessed: 1 };
    const { UnprocessedItems } = (await aws.lambda.invoke(LAMBDA, {})) as {
      UnprocessedItems: { things: object[] };
    };
    expect(await send('Scan', {})).toMatchObject({ Count: 3 - UnprocessedItems.things.length });
    aws.chance.faults = { lostResponses: 1 };
    await expect(aws.lambda.invoke(LAMBDA, {})).rejects.toThrow('socket hang up');
    expect(await send('Scan', {})).toMatchObject({ Count: 3 });
    aws.chance.faults = { kills: 1 };
    await expect(aws.lambda.invoke(LAMBDA, {})).rejects.toMatchObject({ name: 'Runtime.ExitError' });
    await expect(write(client)).resolves.toMatchObject({ UnprocessedItems: {} });
  });
});

describe('Scheduler', () => {
  const schedule = (Name: string, time: number) => ({
    Name,
    GroupName: 'group',
    ScheduleExpression: `at(${new Date(time).toISOString().slice(0, 19)})`,
    FlexibleTimeWindow: { Mode: 'OFF' as const },
    ActionAfterCompletion: 'DELETE' as const,
    Target: { Arn: LAMBDA, RoleArn: arn('iam', 'role/scheduler') },
  });

  test('schedules fire all over their minute, never before it, and delete themselves', async () => {
    const times: number[] = [];
    const { aws, client } = await world((_event, { clock }) => times.push(clock.now()));
    const time = Math.ceil(aws.timeline.now() / HOUR + 1) * HOUR;
    for (let index = 0; index < 30; index++) await client.createSchedule(schedule(`s${index}`, time));
    await client.createSchedule(schedule('s0', time));
    await aws.advance(time + MINUTE - aws.timeline.now());
    expect([times.length, aws.scheduler.groups.get('group')!.size]).toEqual([30, 0]);
    expect(Math.min(...times)).toBeGreaterThanOrEqual(time);
    expect(Math.max(...times) - Math.min(...times)).toBeGreaterThan(30 * SECOND);
  });

  test.each([
    [{ Name: 'a:b' }, 'Invalid name'],
    [{ Name: 'x'.repeat(65) }, 'Invalid name'],
    [{ ScheduleExpression: 'at(2999-01-01T00:00:00Z)' }, 'Invalid Schedule Expression'],
    [{ ScheduleExpression: 'at(2001-01-01T00:00:00)' }, 'is in the past'],
    [{ FlexibleTimeWindow: undefined }, 'FlexibleTimeWindow is required'],
    [{ Target: { Arn: LAMBDA, RoleArn: 'scheduler' } }, 'needs an Arn and a RoleArn'],
    [{ GroupName: 'other' }, 'does not exist'],
  ])('%j is refused', async (change, message) => {
    const { client } = await world();
    await expect(client.createSchedule({ ...schedule('s', Date.now() + HOUR), ...change })).rejects.toThrow(
      message,
    );
  });
});

describe('Lambda', () => {
  test('wake-ups are dropped or doubled on request', async () => {
    const events: unknown[] = [];
    const { aws, client } = await world((event) => events.push(event));
    for (const fault of ['droppedWakeUps', 'duplicateWakeUps']) {
      aws.chance.faults = { [fault]: 1 };
      await client.invoke(LAMBDA, [fault]);
    }
    await aws.settle();
    expect(events).toEqual([['duplicateWakeUps'], ['duplicateWakeUps']]);
  });

  test('an invocation is stopped at its timeout, and an asynchronous one is tried twice more', async () => {
    const signals: AbortSignal[] = [];
    const { aws, client } = await world(
      (_event, { clock, signal }) => (signals.push(signal), clock.idle(HOUR)),
    );
    await client.invoke(LAMBDA, {});
    await aws.advance(30 * MINUTE);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
  });
});
