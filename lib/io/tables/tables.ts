import { sameContent } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { Host } from '../aws/host.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';
import { ItemCache } from './item-cache.ts';
import { Marks } from './marks.ts';
import type { Page, QueryInput } from './query.ts';
import { Reader } from './reader.ts';
import { Swapper, type Rewritten, type SwapOptions, type Swapped } from './swapper.ts';
import { Transactions } from './transactions.ts';
import { Writer } from './writer.ts';

/**
 * Puts a write in OnDeploy's undo log. The write leaves only once this resolves. `before` is left out when the
 * writer has not read the item.
 */
export type WriteLogger = (
  address: Address,
  after: Item | undefined,
  before?: { item: Item | undefined },
) => Promise<void>;

/**
 * DynamoDB as one batch of calls sees it. Reads are merged and then cached for a second, and writes are committed in
 * groups. Wherever an item is passed or returned, undefined stands for an item that does not exist.
 */
export class Tables {
  readonly marks: Marks;
  readonly transactions: Transactions;
  private readonly cache: ItemCache;
  private readonly reader: Reader;
  private readonly writer: Writer;
  private readonly swapper: Swapper;
  private readonly rewrites = new KeyedMutex();

  constructor(
    { clock, stateTable }: Pick<Host, 'clock' | 'stateTable'>,
    readonly requests: Requests,
    sourceTable = '',
    private readonly logWrite?: WriteLogger,
  ) {
    this.marks = new Marks(stateTable);
    this.cache = new ItemCache(clock);
    this.reader = new Reader(requests);
    this.writer = new Writer(requests, (address, value) => this.cache.set(address.cacheKey, value));
    this.swapper = new Swapper(requests, this.reader, { table: sourceTable, marks: this.marks, clock });
    const { cache, reader, writer, swapper } = this;
    this.transactions = new Transactions({ requests, clock, cache, reader, writer, swapper });
  }

  /**
   * The item as it was at most a second ago, or as this batch last wrote it. With `since`, which comes from `moment`,
   * it is also no older than that moment.
   */
  read(address: Address, since?: number): Promise<Item | undefined> {
    const known = this.peek(address.cacheKey, since);
    if (known) return Promise.resolve(known.item);
    const underWay = this.cache.getRead(address.cacheKey, since);
    if (underWay) return underWay;
    const read = this.reader.read(address);
    this.cache.setRead(address.cacheKey, read);
    return read;
  }

  /** The item as stored. It comes from a request that has not left yet, and never from the cache. */
  readFresh(address: Address): Promise<Item | undefined> {
    return this.reader.read(address);
  }

  /** What `read` would give, if that takes no request. */
  peek(cacheKey: string, since?: number): LazyItem | undefined {
    return this.writer.pending(cacheKey) ?? this.cache.get(cacheKey, since);
  }

  moment(): number {
    return this.cache.moment();
  }

  /** Makes the next `read` of the item ask DynamoDB. */
  forget(cacheKey: string): void {
    this.cache.delete(cacheKey);
  }

  /**
   * An unconditional write or delete, for any table but the source. The item may be JSON already. The write leaves
   * only once `after` resolves.
   */
  write(address: Address, item: Item | string | undefined, after?: Promise<unknown>): Promise<void> {
    const value = new LazyItem(item);
    const ready = this.logWrite ? Promise.all([after, this.logWrite(address, value.item)]) : after;
    return this.writer.write(address, value, ready);
  }

  /** Makes the item `next` if its content is still `expected`. */
  async swap(
    address: Address,
    expected: Item | undefined,
    next: Item | undefined,
    options: SwapOptions = {},
  ): Promise<Swapped> {
    if (this.logWrite) await this.logWrite(address, next, { item: expected });
    const result = await this.swapper.swap(address, expected, next, options);
    // A swap that would change nothing sends no request and hands `expected` back, which may be out of date.
    if (result.current !== expected) this.cache.set(address.cacheKey, new LazyItem(result.current));
    return result;
  }

  /** Replaces whatever the item holds with `change` of it. Rewrites of one item queue here instead of racing. */
  rewrite(
    address: Address,
    change: (item: Item | undefined) => Item | undefined,
    options?: SwapOptions,
  ): Promise<Rewritten> {
    return this.rewrites.runExclusive(address.cacheKey, async () => {
      // Starting from the cached item saves a read, because the swap's condition finds out if that item is stale.
      // A swap that changes nothing checks nothing, so in that case the item has to be read.
      const cached = this.peek(address.cacheKey);
      const willBeChecked = cached && !sameContent(cached.item, change(cached.item));
      let before = willBeChecked ? cached.item : await this.readFresh(address);
      for (let attempt = 0; ; attempt++) {
        const { done, current } = await this.swap(address, before, change(before), options);
        if (done) return { before, after: current };
        if (attempt > 0)
          await this.requests.backOff(attempt, `An item in ${address.table.name} keeps changing.`);
        before = current;
      }
    });
  }

  async query(input: QueryInput): Promise<Page> {
    const { Items = [], LastEvaluatedKey } = await this.requests.dynamo('Query', input);
    return { items: Items, next: LastEvaluatedKey && { ...input, ExclusiveStartKey: LastEvaluatedKey } };
  }

  isSource(address: Address): boolean {
    return this.swapper.isSource(address);
  }
}
