import { Serialised } from '../aws/dynamo-actions.ts';
import type { Requests } from '../aws/requests.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import { TableError } from '../../core/errors.ts';
import type { LazyItem } from '../../core/items/lazy-item.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { Address } from './address.ts';

const BATCH_WRITES = 25;
/** Far below DynamoDB's 16 MB, so that a request fits its timeout. */
const BATCH_CHARACTERS = 2_000_000;

interface Write {
  readonly value: LazyItem;
  readonly stored: Deferred<void>;
  ready: boolean;
}

/** The writes to one item, in the order asked. */
interface Lane {
  readonly address: Address;
  readonly writes: Write[];
  /** Its first writes are about to leave, or have left. */
  busy: boolean;
}

/** The ready writes at the head of a lane. Only the last is sent, as it would replace the others. */
interface Run {
  readonly lane: Lane;
  readonly count: number;
  readonly json: string;
}

/** Group commit: merges unconditional writes into BatchWriteItem requests, keeping their order per item. */
export class Writer {
  private readonly lanes = new Map<string, Lane>();
  private readonly due: Lane[] = [];

  constructor(
    private readonly requests: Requests,
    private readonly onStored: (address: Address, value: LazyItem) => void,
  ) {}

  /** Takes its place in the item's order at once, but leaves only once `after` resolves, and never if it rejects. */
  write(address: Address, value: LazyItem, after?: Promise<unknown>): Promise<void> {
    const write: Write = { value, stored: deferred(), ready: !after };
    const earlier = this.lanes.get(address.cacheKey);
    const lane = earlier ?? { address, writes: [write], busy: false };
    if (earlier) earlier.writes.push(write);
    else this.lanes.set(address.cacheKey, lane);
    this.review(lane);
    after?.then(
      () => {
        write.ready = true;
        this.review(lane);
      },
      (error: unknown) => {
        lane.writes.splice(lane.writes.indexOf(write), 1);
        write.stored.reject(error);
        this.review(lane);
      },
    );
    return write.stored.promise;
  }

  /** The latest write to this item that is not stored yet. */
  pending(cacheKey: string): LazyItem | undefined {
    return this.lanes.get(cacheKey)?.writes.at(-1)?.value;
  }

  private review(lane: Lane): void {
    if (lane.writes.length === 0) this.lanes.delete(lane.address.cacheKey);
    if (lane.busy || !lane.writes[0]?.ready) return;
    lane.busy = true;
    if (this.due.push(lane) === 1) setImmediate(() => this.flush());
  }

  /** One table per request, so that a table that is down holds up no other. */
  private flush(): void {
    const batches = new Map<string, { runs: Run[]; size: number }>();
    for (const lane of this.due.splice(0)) {
      const table = lane.address.table.name;
      const batch = batches.get(table) ?? { runs: [], size: 0 };
      const run = takeRun(lane);
      batch.runs.push(run);
      batch.size += run.json.length;
      batches.set(table, batch);
      if (batch.runs.length < BATCH_WRITES && batch.size < BATCH_CHARACTERS) continue;
      void this.commit(table, batch.runs);
      batches.delete(table);
    }
    for (const [table, { runs }] of batches) void this.commit(table, runs);
  }

  private async commit(table: string, runs: Run[]): Promise<void> {
    try {
      await this.send(table, runs);
      for (const run of runs) this.finish(run);
    } catch (error) {
      // DynamoDB refuses a whole batch for one bad item. Sent alone, only that one fails.
      if (error instanceof TableError && runs.length > 1)
        await Promise.all(runs.map((run) => this.commit(table, [run])));
      else for (const run of runs) this.finish(run, error as Error);
    }
  }

  private async send(table: string, runs: Run[]): Promise<void> {
    const json = `{"RequestItems":{${JSON.stringify(table)}:[${runs.map((run) => run.json).join()}]}}`;
    let { UnprocessedItems } = await this.requests.dynamo('BatchWriteItem', new Serialised(json));
    for (let round = 1; UnprocessedItems?.[table]?.length; round++) {
      await this.requests.backOff(round, `DynamoDB keeps leaving writes to ${table} unprocessed.`);
      ({ UnprocessedItems } = await this.requests.dynamo('BatchWriteItem', {
        RequestItems: UnprocessedItems,
      }));
    }
  }

  private finish({ lane, count }: Run, error?: Error): void {
    // A refused item says nothing about the earlier writes that it stood for, so they go again.
    const writes =
      error instanceof TableError ? lane.writes.splice(count - 1, 1) : lane.writes.splice(0, count);
    if (!error) this.onStored(lane.address, writes.at(-1)!.value);
    for (const { stored } of writes) {
      if (error) stored.reject(error);
      else stored.resolve();
    }
    lane.busy = false;
    this.review(lane);
  }
}

function takeRun(lane: Lane): Run {
  const { address, writes } = lane;
  let count = 1;
  while (writes[count]?.ready) count++;
  const { json } = writes[count - 1]!.value;
  if (json !== undefined) return { lane, count, json: `{"PutRequest":{"Item":${json}}}` };
  return { lane, count, json: JSON.stringify({ DeleteRequest: { Key: keyOf(address.table, address.id) } }) };
}
