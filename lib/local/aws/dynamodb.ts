import { setImmediate } from 'node:timers/promises';
import { sameAttribute } from '../../core/items/content.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { decodeKeys, type TableDefinition } from '../../core/items/key-schema.ts';
import { idOf, keyOf } from '../../core/items/keys.ts';
import { Conflicts } from './dynamodb/conflicts.ts';
import { createTableRequest } from './dynamodb/create-table-request.ts';
import { Dynalite, DYNALITE_ACTIONS } from './dynamodb/dynalite.ts';
import { TtlExpiry } from './dynamodb/expiry.ts';
import { IndexLag } from './dynamodb/index-lag.ts';
import { Meter } from './dynamodb/meter.ts';
import { AccessLog, type StoreHooks } from './dynamodb/observed-store.ts';
import { ReadWriteLock } from './dynamodb/read-write-lock.ts';
import { tablesOfTransaction } from './dynamodb/transaction-request.ts';
import { LocalTransactions } from './dynamodb/transactions.ts';
import { runBatchPartly } from './dynamodb/unprocessed.ts';
import type { Chance } from './faults.ts';
import { AwsError, unsupported, type Caller, type Json } from './protocol.ts';
import { Stream } from './stream.ts';
import type { Timeline } from './timeline.ts';

export interface LocalTable {
  schema: TableSchema;
  stream?: Stream;
}

/** Who makes a write: a Lambda, TTL, or (if undefined) a program outside. */
type Writer = Caller | 'ttl' | undefined;

interface CreateTableInput extends TableDefinition {
  readonly TableName: string;
  readonly StreamSpecification?: { readonly StreamEnabled: boolean; readonly StreamViewType: string };
}

/** The stand-in for DynamoDB. Dynalite stores the items, and this class adds transactions, streams, TTL and faults. */
export class LocalDynamoDb {
  readonly tables = new Map<string, LocalTable>();
  /** How many writes have changed an item. */
  writes = 0;
  /** What the Lambdas' requests have cost. Those of outside programs and of TTL are left out. */
  readonly meter = new Meter();
  private readonly dynalite = new Dynalite();
  private readonly expiry: TtlExpiry;
  private readonly indexLag: IndexLag;
  /** A transaction holds this alone, and all other requests share it. */
  private readonly lock = new ReadWriteLock();
  private readonly conflicts: Conflicts;
  private readonly transactions: LocalTransactions;

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
  ) {
    this.expiry = new TtlExpiry(timeline, chance, (request) => this.run('DeleteItem', request, 'ttl'));
    this.indexLag = new IndexLag(timeline, chance);
    const schemaOf = (name: string): TableSchema | undefined => this.tables.get(name)?.schema;
    this.conflicts = new Conflicts(timeline, chance, schemaOf);
    const { dynalite, lock, conflicts, meter } = this;
    this.transactions = new LocalTransactions({
      dynalite,
      lock,
      conflicts,
      meter,
      timeline,
      chance,
      schemaOf,
    });
  }

  /** Answers one request. Faults strike only a request that has a `caller`, and so comes from a Lambda. */
  async handle(action: string, input: Json, caller?: Caller): Promise<Json> {
    if (caller) {
      this.failIfUnavailable(input);
      this.meter.countRequest();
    }
    switch (action) {
      case 'CreateTable':
        return this.create(input);
      case 'DescribeTable':
        return this.describe(input);
      case 'DeleteTable':
        return this.run(action, input).finally(() => this.tables.delete(input['TableName'] as string));
      case 'DescribeTimeToLive':
        return this.describeTtl(input);
      case 'UpdateTimeToLive':
        return this.updateTtl(input);
      case 'TransactGetItems':
        return this.transactions.get(input, this.hooksFor(caller), caller);
      case 'TransactWriteItems':
        return this.transactions.write(input, this.hooksFor(caller), caller);
      case 'BatchGetItem':
        if (!caller) return this.run(action, input);
        return runBatchPartly(input, this.chance, (part) => this.run(action, part, caller));
      case 'BatchWriteItem':
        if (!caller) return this.run(action, input);
        return runBatchPartly(input, this.chance, (part) =>
          this.conflicts.runBatch(part, (rest) => this.run(action, rest, caller)),
        );
      case 'PutItem':
      case 'UpdateItem':
      case 'DeleteItem':
        if (caller) this.conflicts.checkWrite(input);
        return this.run(action, input, caller);
    }
    if (!DYNALITE_ACTIONS.has(action)) throw unsupported(`DynamoDB's ${action}`);
    if (input['IndexName']) await this.indexLag.catchUp();
    return this.run(action, input, caller);
  }

  /** Creates a table with the schema's indexes and TTL attribute. It has a stream if a `view` is given. */
  async createTable(schema: TableSchema, view?: string, projection = 'ALL'): Promise<LocalTable> {
    await this.handle('CreateTable', createTableRequest(schema, view, projection));
    const table = this.table(schema.name);
    table.schema = schema;
    return table;
  }

  table(name: unknown): LocalTable {
    const table = this.tables.get(name as string);
    if (table) return table;
    throw new AwsError(
      'ResourceNotFoundException',
      `Requested resource not found: Table: ${String(name)} not found`,
    );
  }

  /** Replaces the table's stream with a new one and returns that. Without a `view`, it turns the stream off. */
  setStream(name: string, view: string): Stream;
  setStream(name: string, view: string | undefined): Stream | undefined;
  setStream(name: string, view: string | undefined): Stream | undefined {
    const table = this.table(name);
    table.stream = view === undefined ? undefined : new Stream(name, view, this.timeline);
    return table.stream;
  }

  private async create(input: Json): Promise<Json> {
    const output = await this.run('CreateTable', input);
    const definition = input as unknown as CreateTableInput;
    const { TableName: name, StreamSpecification } = definition;
    const { partitionKey, sortKey } = decodeKeys(definition);
    this.tables.set(name, { schema: { name, partitionKey, sortKey, indexes: [] } });
    this.meter.addTable(input);
    if (StreamSpecification?.StreamEnabled) this.setStream(name, StreamSpecification.StreamViewType);
    // Dynalite activates a table on a timer, even when it is told to take no time.
    while (!(await this.isActive(name))) await setImmediate();
    return output;
  }

  private async isActive(name: string): Promise<boolean> {
    const { Table } = await this.run('DescribeTable', { TableName: name });
    return (Table as Json)['TableStatus'] === 'ACTIVE';
  }

  private async describe(input: Json): Promise<Json> {
    const { Table } = await this.run('DescribeTable', input);
    const { stream } = this.table(input['TableName']);
    const streamFields = stream && {
      LatestStreamArn: stream.arn,
      StreamSpecification: { StreamEnabled: true, StreamViewType: stream.view },
    };
    return { Table: { ...(Table as Json), ...streamFields } };
  }

  private describeTtl(input: Json): Json {
    const { ttlAttribute } = this.table(input['TableName']).schema;
    const status = ttlAttribute ? 'ENABLED' : 'DISABLED';
    return { TimeToLiveDescription: { TimeToLiveStatus: status, AttributeName: ttlAttribute } };
  }

  private updateTtl(input: Json): Json {
    const table = this.table(input['TableName']);
    const ttl = input['TimeToLiveSpecification'] as { Enabled: boolean; AttributeName: string };
    table.schema = { ...table.schema, ttlAttribute: ttl.Enabled ? ttl.AttributeName : undefined };
    return { TimeToLiveSpecification: ttl };
  }

  private failIfUnavailable(input: Json): void {
    const { outages } = this.chance.faults;
    if (!outages) return;
    const tables = [
      input['TableName'] as string,
      ...Object.keys(input['RequestItems'] ?? {}),
      ...tablesOfTransaction(input),
    ];
    if (!tables.some((name) => outages.includes(name))) return;
    this.chance.noteFault();
    throw new AwsError('InternalServerError', 'The table is unavailable.', 500);
  }

  private async run(action: string, input: Json, writer?: Writer): Promise<Json> {
    const request = this.dynalite.prepare(action, input);
    const log = new AccessLog();
    let output: Json | undefined;
    try {
      output = await this.lock.shared(() => request(this.hooksFor(writer), log));
      return output;
    } finally {
      if (typeof writer === 'object') this.meter.charge(action, input, log, output);
    }
  }

  private hooksFor(writer: Writer): StoreHooks {
    return {
      onWrite: (table, before, after) => this.noteWrite(this.table(table), before, after, writer),
      wrapGlobalIndex: (index) => this.indexLag.wrap(index),
    };
  }

  /** Passes a write on to the stream and to TTL. As in DynamoDB, a write that changes nothing leaves no record. */
  private noteWrite(
    { schema, stream }: LocalTable,
    before: Item | undefined,
    after: Item | undefined,
    writer: Writer,
  ): void {
    const item = after ?? before;
    if (!item) return;
    if (before && after && sameAttribute({ M: before }, { M: after })) return;
    this.writes++;
    const id = idOf(schema, item);
    const keys = keyOf(schema, id);
    const generation = typeof writer === 'object' ? writer.generation + 1 : 0;
    stream?.append({ id, keys, before, after, expired: writer === 'ttl', generation });
    if (after) this.expiry.schedule(schema, keys, after);
  }
}
