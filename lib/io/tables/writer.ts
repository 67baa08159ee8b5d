import { deferred, ignore, type Deferred } from '../../core/deferred.ts';
import { TableError } from '../../core/errors.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { LazyItem } from '../../core/items/lazy-item.ts';
import { MAX_BATCH_WRITES } from '../../core/items/limits.ts';
import { Serialised } from '../aws/dynamo-actions.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';

/** This is far below DynamoDB's 16 MB, so that a request fits in its timeout. */
const MAX_CHARACTERS = 2_000_000;

interface Write {
  readonly value: LazyItem;
  readonly stored: Deferred<void>;
  /** Whatever had to be stored before this write has been stored. */
  ready: boolean;
}

/** The writes to one item that are not stored yet, in the order in which they were asked for. */
interface ItemQueue {
  readonly address: Address;
  readonly writes: Write[];
  /** The first writes are about to leave or have left, so the others must wait. */
  busy: boolean;
}

/** The first `count` writes of a queue, all of them ready. Only the last is sent, as it would replace the others. */
interface MergedWrite {
  readonly queue: ItemQueue;
  readonly count: number;
  readonly value: LazyItem;
  /** The write as an element of a BatchWriteItem request. */
  readonly json: string;
}

/**
 * Group commit: the unconditional writes of one turn of the event loop are merged into BatchWriteItem requests.
 * Requests in flight can overtake each other, so each item has a queue and is in at most one request at a time.
 */
export class Writer {
  private readonly queues = new Map<string, ItemQueue>();
  /** The queues whose first write leaves with the next flush. */
  private readonly readyQueues: ItemQueue[] = [];

  constructor(
    private readonly requests: Requests,
    private readonly onStored: (address: Address, value: LazyItem) => void,
  ) {}

  /** The write takes its place in the item's order at once. It leaves once `after` resolves, and never if that rejects. */
  write(address: Address, value: LazyItem, after?: Promise<unknown>): Promise<void> {
    const write: Write = { value, stored: deferred(), ready: !after };
    const queue = this.enqueue(address, write);
    this.advance(queue);
    after?.then(
      () => {
        write.ready = true;
        this.advance(queue);
      },
      (error: unknown) => {
        queue.writes.splice(queue.writes.indexOf(write), 1);
        write.stored.reject(error);
        this.advance(queue);
      },
    );
    return write.stored.promise;
  }

  /** The latest write to this item that is not stored yet. */
  pending(cacheKey: string): LazyItem | undefined {
    return this.queues.get(cacheKey)?.writes.at(-1)?.value;
  }

  /** Resolves once the writes to this item so far are stored or have failed. */
  settled(cacheKey: string): Promise<void> | undefined {
    return this.queues.get(cacheKey)?.writes.at(-1)?.stored.promise.catch(ignore);
  }

  private enqueue(address: Address, write: Write): ItemQueue {
    const existing = this.queues.get(address.cacheKey);
    if (existing) {
      existing.writes.push(write);
      return existing;
    }
    const queue = { address, writes: [write], busy: false };
    this.queues.set(address.cacheKey, queue);
    return queue;
  }

  /** Runs after every change to a queue. It drops an empty queue, and schedules one whose first write may leave. */
  private advance(queue: ItemQueue): void {
    if (queue.writes.length === 0) this.queues.delete(queue.address.cacheKey);
    if (queue.busy || !queue.writes[0]?.ready) return;
    queue.busy = true;
    if (this.readyQueues.length === 0) setImmediate(() => this.flush());
    this.readyQueues.push(queue);
  }

  /** Each request is for one table, so that a table that is down holds up no other. */
  private flush(): void {
    const groups = new Map<string, { writes: MergedWrite[]; characters: number }>();
    for (const queue of this.readyQueues.splice(0)) {
      const table = queue.address.table.name;
      const group = groups.get(table) ?? { writes: [], characters: 0 };
      const write = mergeReadyWrites(queue);
      group.writes.push(write);
      group.characters += write.json.length;
      const isFull = group.writes.length >= MAX_BATCH_WRITES || group.characters >= MAX_CHARACTERS;
      if (isFull) {
        groups.delete(table);
        void this.commit(table, group.writes);
      } else {
        groups.set(table, group);
      }
    }
    for (const [table, { writes }] of groups) void this.commit(table, writes);
  }

  private async commit(table: string, writes: MergedWrite[]): Promise<void> {
    try {
      await this.send(table, writes);
      for (const write of writes) this.succeed(write);
    } catch (error) {
      if (error instanceof TableError && writes.length > 1) {
        // DynamoDB refuses a whole request for one bad item. When each is sent alone, only that one fails.
        await Promise.all(writes.map((write) => this.commit(table, [write])));
      } else {
        for (const write of writes) this.fail(write, error);
      }
    }
  }

  private async send(table: string, writes: MergedWrite[]): Promise<void> {
    const json = `{"RequestItems":{${JSON.stringify(table)}:[${writes.map((write) => write.json).join()}]}}`;
    let answer = await this.requests.dynamo('BatchWriteItem', new Serialised(json));
    for (let attempt = 1; answer.UnprocessedItems?.[table]?.length; attempt++) {
      await this.requests.backOff(attempt, `DynamoDB keeps leaving writes to ${table} unprocessed.`);
      answer = await this.requests.dynamo('BatchWriteItem', { RequestItems: answer.UnprocessedItems });
    }
  }

  private succeed({ queue, count, value }: MergedWrite): void {
    this.onStored(queue.address, value);
    for (const { stored } of queue.writes.splice(0, count)) stored.resolve();
    this.release(queue);
  }

  private fail({ queue, count }: MergedWrite, error: unknown): void {
    // If DynamoDB refused the item, only the write that was sent is at fault. Those that it replaced go again.
    const failed =
      error instanceof TableError ? queue.writes.splice(count - 1, 1) : queue.writes.splice(0, count);
    for (const { stored } of failed) stored.reject(error);
    this.release(queue);
  }

  private release(queue: ItemQueue): void {
    queue.busy = false;
    this.advance(queue);
  }
}

/** The queue's first write must be ready. */
function mergeReadyWrites(queue: ItemQueue): MergedWrite {
  let count = 1;
  while (queue.writes[count]?.ready) count++;
  const { value } = queue.writes[count - 1]!;
  return { queue, count, value, json: writeRequestJson(queue.address, value) };
}

function writeRequestJson({ table, id }: Address, { json }: LazyItem): string {
  if (json === undefined) return JSON.stringify({ DeleteRequest: { Key: keyOf(table, id) } });
  return `{"PutRequest":{"Item":${json}}}`;
}
