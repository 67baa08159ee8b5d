import { SECOND, type Clock } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';

const MAX_AGE_MS = SECOND;

interface CacheEntry {
  /** When the read began, or when the write was stored. */
  readonly at: number;
  /** The same instant as a moment, which orders events that the clock cannot tell apart. */
  readonly moment: number;
  /** Set if the entry came from a read, which may still be under way. */
  readonly read: Promise<Item | undefined> | undefined;
  value: LazyItem | undefined;
  /** The entry that this one replaced. It serves until the read has its answer. */
  previous?: CacheEntry;
}

/** The items that were read or written in the last second, by cache key. */
export class ItemCache {
  private readonly entries = new Map<string, CacheEntry>();
  private prunedAt: number;
  private moments = 0;

  constructor(private readonly clock: Clock) {
    this.prunedAt = clock.now();
  }

  /** A number that grows with every call. Passed as `since`, it leaves out whatever was learned before now. */
  moment(): number {
    return ++this.moments;
  }

  get(cacheKey: string, since = 0): LazyItem | undefined {
    let entry = this.entries.get(cacheKey);
    while (entry?.previous) entry = entry.previous;
    return this.ifRecent(entry, since)?.value;
  }

  /** A recent read of the item, which another caller can wait for instead of sending its own. */
  getRead(cacheKey: string, since = 0): Promise<Item | undefined> | undefined {
    return this.ifRecent(this.entries.get(cacheKey), since)?.read;
  }

  set(cacheKey: string, value: LazyItem): void {
    this.add(cacheKey, { at: this.clock.now(), moment: this.moment(), read: undefined, value });
  }

  setRead(cacheKey: string, read: Promise<Item | undefined>): void {
    const previous = this.entries.get(cacheKey);
    const entry: CacheEntry = {
      at: this.clock.now(),
      moment: this.moment(),
      read,
      value: undefined,
      previous,
    };
    // The answer goes on this entry and not into the map. A write that is stored during the read replaces the entry,
    // and the older answer must not replace the write.
    read.then((item) => {
      entry.value = new LazyItem(item);
      entry.previous = undefined;
    }, ignore);
    this.add(cacheKey, entry);
  }

  delete(cacheKey: string): void {
    this.entries.delete(cacheKey);
  }

  private ifRecent(entry: CacheEntry | undefined, since = 0): CacheEntry | undefined {
    return entry && entry.moment > since && this.clock.now() - entry.at <= MAX_AGE_MS ? entry : undefined;
  }

  private add(cacheKey: string, entry: CacheEntry): void {
    this.entries.set(cacheKey, entry);
    if (entry.at - this.prunedAt >= MAX_AGE_MS) this.prune(entry.at);
  }

  private prune(now: number): void {
    this.prunedAt = now;
    for (const [cacheKey, entry] of this.entries) {
      if (!this.ifRecent(entry)) this.entries.delete(cacheKey);
    }
  }
}
