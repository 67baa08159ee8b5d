import type { Requests } from '../aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import type { Host } from '../aws/host.ts';
import { sameContent } from '../../core/items/content.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { Address } from './address.ts';
import { Counters } from './counters.ts';
import { Marks } from './marks.ts';
import type { Page, QueryInput } from './query.ts';
import { Reader } from './reader.ts';
import { Swapper, type SwapOptions, type Swapped } from './swapper.ts';
import { Writer } from './writer.ts';

const SHARE_MS = SECOND;

/** Told of each write before it leaves. `before` is left out when the writer has not read the item. */
export type WriteLogger = (
  address: Address,
  after: Item | undefined,
  before?: { item: Item | undefined },
) => Promise<void>;

export interface Rewritten {
  readonly before: Item | undefined;
  readonly after: Item | undefined;
}

interface Shared {
  readonly at: number;
  answer?: Promise<Item | undefined>;
  known?: LazyItem;
}

/** DynamoDB as one batch of calls sees it: reads shared for a second, writes committed in groups. */
export class Tables {
  readonly marks: Marks;
  readonly counters: Counters;
  private readonly reader: Reader;
  private readonly writer: Writer;
  private readonly swapper: Swapper;
  private readonly mutex = new KeyedMutex();
  private readonly shared = new Map<string, Shared>();
  private sweptAt: number;

  constructor(
    private readonly host: Pick<Host, 'clock' | 'stateTable'>,
    readonly requests: Requests,
    private readonly source = '',
    private readonly logWrite?: WriteLogger,
  ) {
    this.marks = new Marks(host.stateTable);
    this.reader = new Reader(requests);
    this.writer = new Writer(requests, (address, value) => this.hold(address, value));
    this.swapper = new Swapper(requests, this.reader, {
      table: source,
      marks: this.marks,
      clock: host.clock,
    });
    this.counters = new Counters(this, requests, host.clock);
    this.sweptAt = host.clock.now();
  }

  /** The item as stored, read after this call began. */
  readFresh(address: Address): Promise<Item | undefined> {
    return this.reader.read(address);
  }

  /** The item up to a second ago, or as this batch last wrote it. */
  read(address: Address): Promise<Item | undefined> {
    const known = this.peek(address.cacheKey);
    if (known) return Promise.resolve(known.item);
    const underWay = this.recent(address.cacheKey)?.answer;
    if (underWay) return underWay;
    const answer = this.reader.read(address);
    // The result goes on this entry, not in the map: a write that lands meanwhile has replaced the entry.
    const entry: Shared = { at: this.host.clock.now(), answer, known: undefined };
    answer.then((item) => (entry.known = new LazyItem(item)), ignore);
    this.share(address.cacheKey, entry);
    return answer;
  }

  /** What `read` would give, if that takes no request. */
  peek(cacheKey: string): LazyItem | undefined {
    return this.writer.pending(cacheKey) ?? this.recent(cacheKey)?.known;
  }

  remember(address: Address, item: Item | undefined): void {
    this.hold(address, new LazyItem(item));
  }

  /** An unconditional write, for any table but the source. The item may be JSON already. Undefined deletes. */
  write(address: Address, item: Item | string | undefined, after?: Promise<unknown>): Promise<void> {
    const value = new LazyItem(item);
    return this.writer.write(
      address,
      value,
      this.logWrite ? Promise.all([after, this.logWrite(address, value.item)]) : after,
    );
  }

  async swap(
    address: Address,
    expected: Item | undefined,
    next: Item | undefined,
    options: SwapOptions = {},
  ): Promise<Swapped> {
    if (this.logWrite) await this.logWrite(address, next, { item: expected });
    const result = await this.swapper.swap(address, expected, next, options);
    // A skipped write checked nothing, so it has learnt nothing.
    if (result.current !== expected) this.remember(address, result.current);
    return result;
  }

  /** Replaces whatever the item holds with `change` of it. Rewrites of one item queue here instead of racing. */
  rewrite(
    address: Address,
    change: (item: Item | undefined) => Item | undefined,
    options?: SwapOptions,
  ): Promise<Rewritten> {
    return this.mutex.runExclusive(address.cacheKey, async () => {
      const guess = this.peek(address.cacheKey);
      const guessServes = guess && !sameContent(guess.item, change(guess.item));
      let before = guessServes ? guess.item : await this.readFresh(address);
      for (let round = 0; ; round++) {
        const { done, current } = await this.swap(address, before, change(before), options);
        if (done) return { before, after: current };
        if (round > 0) await this.requests.backOff(round, `An item in ${address.table.name} keeps changing.`);
        before = current;
      }
    });
  }

  async query(input: QueryInput): Promise<Page> {
    const { Items = [], LastEvaluatedKey } = await this.requests.dynamo('Query', input);
    return { items: Items, next: LastEvaluatedKey && { ...input, ExclusiveStartKey: LastEvaluatedKey } };
  }

  isSource({ table }: Address): boolean {
    return table.name === this.source;
  }

  /** Whether a write here needs neither a mark nor a journal entry, and so no knowledge of the item. */
  isPlain(address: Address): boolean {
    return !this.logWrite && !this.isSource(address);
  }

  private hold({ cacheKey }: Address, known: LazyItem): void {
    this.share(cacheKey, { at: this.host.clock.now(), answer: undefined, known });
  }

  private recent(cacheKey: string): Shared | undefined {
    const entry = this.shared.get(cacheKey);
    return entry && this.host.clock.now() - entry.at <= SHARE_MS ? entry : undefined;
  }

  private share(cacheKey: string, entry: Shared): void {
    this.shared.set(cacheKey, entry);
    if (entry.at - this.sweptAt < SHARE_MS) return;
    this.sweptAt = entry.at;
    for (const old of this.shared.keys()) if (!this.recent(old)) this.shared.delete(old);
  }
}
