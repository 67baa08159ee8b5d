import { setImmediate } from 'node:timers/promises';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { sameAttribute } from '../../core/items/content.ts';
import { expiryOf, isExpired } from '../../core/items/documents.ts';
import {
  keyAttributes,
  type IndexSchema,
  type Item,
  type KeySchema,
  type TableSchema,
} from '../../core/items/item.ts';
import { idOf, keyOf } from '../../core/items/keys.ts';
import { ACTIONS, Dynalite, type Database } from './dynalite.ts';
import type { Chance } from './faults.ts';
import { arn, AwsError, unsupported, type Caller } from './protocol.ts';
import { Stream } from './stream.ts';
import type { Timeline } from './timeline.ts';

export interface LocalTable {
  schema: TableSchema;
  stream?: Stream;
}

type Json = Record<string, unknown>;
type Writer = Caller | 'ttl' | undefined;

/** Dynalite, with what it lacks: streams, TTL, lagging indexes and unprocessed work. */
export class LocalDynamoDb {
  readonly tables = new Map<string, LocalTable>();
  /** How many writes have changed something. */
  writes = 0;
  private readonly dynalite = new Dynalite();
  private readonly lagging: { at: number; apply: () => Promise<unknown> }[] = [];
  private indexing: Promise<unknown> = Promise.resolve();
  private readonly expiring = new Map<number, (() => Promise<unknown>)[]>();

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
  ) {}

  /** `view` turns its stream on. */
  async createTable(schema: TableSchema, view?: string, ProjectionType = 'ALL'): Promise<LocalTable> {
    const keys = (of: KeySchema): Json[] =>
      keyAttributes(of).map(({ name }, position) => ({
        AttributeName: name,
        KeyType: position ? 'RANGE' : 'HASH',
      }));
    const types = new Map(
      [schema, ...schema.indexes].flatMap(keyAttributes).map(({ name, type }) => [name, type]),
    );
    const index = (each: IndexSchema): Json => ({
      IndexName: each.name,
      KeySchema: keys(each),
      Projection: { ProjectionType },
    });
    await this.handle('CreateTable', {
      TableName: schema.name,
      BillingMode: 'PAY_PER_REQUEST',
      KeySchema: keys(schema),
      AttributeDefinitions: Array.from(types, ([AttributeName, AttributeType]) => ({
        AttributeName,
        AttributeType,
      })),
      GlobalSecondaryIndexes: schema.indexes.length > 0 ? schema.indexes.map(index) : undefined,
      StreamSpecification: { StreamEnabled: view !== undefined, StreamViewType: view },
    });
    return Object.assign(this.table(schema.name), { schema });
  }

  table(name: unknown): LocalTable {
    const table = this.tables.get(name as string);
    if (table) return table;
    throw new AwsError(
      'ResourceNotFoundException',
      `Requested resource not found: Table: ${String(name)} not found`,
    );
  }

  /** Gives the table a new stream, or none. */
  setStream(name: string, view: string | undefined): void {
    const streamArn = arn(
      'dynamodb',
      `table/${name}/stream/${new Date(this.timeline.now()).toISOString().slice(0, -1)}`,
    );
    this.table(name).stream = view === undefined ? undefined : new Stream(streamArn, view, this.timeline);
  }

  async handle(action: string, input: Json, caller?: Caller): Promise<Json> {
    if (caller) this.checkOutage(input);
    switch (action) {
      case 'DescribeTimeToLive': {
        const AttributeName = this.table(input['TableName']).schema.ttlAttribute;
        return {
          TimeToLiveDescription: { TimeToLiveStatus: AttributeName ? 'ENABLED' : 'DISABLED', AttributeName },
        };
      }
      case 'UpdateTimeToLive': {
        const [table, ttl] = [
          this.table(input['TableName']),
          input['TimeToLiveSpecification'] as { Enabled: boolean; AttributeName: string },
        ];
        table.schema = { ...table.schema, ttlAttribute: ttl.Enabled ? ttl.AttributeName : undefined };
        return { TimeToLiveSpecification: ttl };
      }
      case 'CreateTable':
        return this.create(input);
      case 'DescribeTable': {
        const [{ Table }, { stream }] = [await this.run(action, input), this.table(input['TableName'])];
        const streaming = stream && {
          LatestStreamArn: stream.arn,
          StreamSpecification: { StreamEnabled: true, StreamViewType: stream.view },
        };
        return { Table: { ...(Table as Json), ...streaming } };
      }
      case 'DeleteTable':
        return this.run(action, input).finally(() => this.tables.delete(input['TableName'] as string));
      case 'BatchGetItem':
      case 'BatchWriteItem':
        return caller ? this.runPartly(action, input, caller) : this.run(action, input);
    }
    if (!ACTIONS.has(action)) throw unsupported(`DynamoDB's ${action}`);
    if (input['ReturnValuesOnConditionCheckFailure'] === 'ALL_OLD')
      throw unsupported('ReturnValuesOnConditionCheckFailure');
    if (input['IndexName']) await this.catchIndexesUp();
    return this.run(action, input, caller);
  }

  private async create(input: Json): Promise<Json> {
    const output = await this.run('CreateTable', input);
    const {
      TableName: name,
      KeySchema,
      AttributeDefinitions,
      StreamSpecification,
    } = input as unknown as {
      TableName: string;
      KeySchema: { AttributeName: string }[];
      AttributeDefinitions: { AttributeName: string; AttributeType: 'S' | 'N' | 'B' }[];
      StreamSpecification?: { StreamEnabled: boolean; StreamViewType: string };
    };
    const [partitionKey, sortKey] = KeySchema.map(({ AttributeName: name }) => ({
      name,
      type: AttributeDefinitions.find((each) => each.AttributeName === name)!.AttributeType,
    }));
    this.tables.set(name, { schema: { name, partitionKey: partitionKey!, sortKey, indexes: [] } });
    this.setStream(name, StreamSpecification?.StreamEnabled ? StreamSpecification.StreamViewType : undefined);
    while (
      ((await this.run('DescribeTable', { TableName: name }))['Table'] as Json)['TableStatus'] !== 'ACTIVE'
    )
      await setImmediate();
    return output;
  }

  private run(action: string, input: Json, writer?: Writer): Promise<Json> {
    return this.dynalite.run(action, input, {
      changed: (table, before, after) => this.changed(this.table(table), before, after, writer),
      index: (database) =>
        this.chance.faults.indexLag || this.lagging.length > 0 ? this.delayed(database) : database,
    });
  }

  /** Leaves some of a batch unprocessed, but never all, as DynamoDB does. */
  private async runPartly(
    action: 'BatchGetItem' | 'BatchWriteItem',
    input: Json,
    caller: Caller,
  ): Promise<Json> {
    const [[table, request] = [], ...others] = Object.entries(
      input['RequestItems'] as Record<string, unknown[] | { Keys: unknown[] }>,
    );
    const work = (Array.isArray(request) ? request : request?.Keys) ?? [];
    if (work.length < 2 || others.length > 0 || !this.chance.strikes('unprocessed'))
      return this.run(action, input, caller);
    const shuffled = work
      .map((each) => [this.chance.random(), each] as const)
      .sort(([a], [b]) => a - b)
      .map(([, each]) => each);
    const left = shuffled.splice(1 + Math.floor(this.chance.random() * (work.length - 1)));
    const shaped = (part: unknown[]): Json => ({
      [table!]: Array.isArray(request) ? part : { ...request, Keys: part },
    });
    const output = await this.run(action, { RequestItems: shaped(shuffled) }, caller);
    if (action === 'BatchWriteItem') return { UnprocessedItems: shaped(left) };
    const tooLarge = (output['UnprocessedKeys'] as Record<string, { Keys: unknown[] }>)[table!]?.Keys ?? [];
    return { ...output, UnprocessedKeys: shaped([...left, ...tooLarge]) };
  }

  private checkOutage(input: Json): void {
    const tables = [input['TableName'] as string, ...Object.keys(input['RequestItems'] ?? {})];
    if (tables.some((name) => this.chance.faults.outages?.includes(name)) && this.chance.noteFault()) {
      throw new AwsError('InternalServerError', 'The table is unavailable.', 500);
    }
  }

  private changed(
    { schema, stream }: LocalTable,
    before: Item | undefined,
    after: Item | undefined,
    writer: Writer,
  ): void {
    if (sameAttribute(before && { M: before }, after && { M: after })) return;
    this.writes++;
    const id = idOf(schema, (after ?? before)!);
    const generation = typeof writer === 'object' ? writer.generation + 1 : 0;
    stream?.append({ id, keys: keyOf(schema, id), before, after, expired: writer === 'ttl', generation });
    const expiry = after ? expiryOf(schema, after) : 0;
    if (after && isExpired(schema, after, Math.max(this.timeline.now(), expiry * SECOND)))
      this.expireAt(expiry, schema, id, after);
  }

  private expireAt(
    expiry: number,
    { name, ttlAttribute, ...keys }: TableSchema,
    id: string,
    item: Item,
  ): void {
    const at = expiry * SECOND + (this.chance.faults.ttlLag ?? 0);
    if (!this.expiring.has(at)) {
      const due: (() => Promise<unknown>)[] = [];
      this.expiring.set(at, due);
      this.timeline.at(
        at,
        () =>
          this.expiring.delete(at) &&
          void this.timeline.during(() => Promise.all(due.map((expire) => expire()))),
      );
    }
    const unchanged = {
      ConditionExpression: '#ttl = :ttl',
      ExpressionAttributeNames: { '#ttl': ttlAttribute },
      ExpressionAttributeValues: { ':ttl': item[ttlAttribute!] },
    };
    this.expiring
      .get(at)!
      .push(() =>
        this.run('DeleteItem', { TableName: name, Key: keyOf(keys, id), ...unchanged }, 'ttl').catch(ignore),
      );
  }

  private delayed(database: Database): Database {
    const later = (write: (done: () => void) => void, callback: () => void): void => {
      const at = this.timeline.now() + this.chance.random() * (this.chance.faults.indexLag ?? 0);
      this.lagging.push({ at, apply: () => new Promise<void>(write) });
      callback();
    };
    return {
      ...database,
      put: (key, item, callback) => later((done) => database.put(key, item, () => done()), callback),
      del: (key, callback) => later((done) => database.del(key, () => done()), callback),
    };
  }

  private catchIndexesUp(): Promise<unknown> {
    return (this.indexing = this.indexing.then(async () => {
      while ((this.lagging[0]?.at ?? Infinity) <= this.timeline.now()) {
        await this.lagging[0]!.apply();
        this.lagging.shift();
      }
    }));
  }
}
