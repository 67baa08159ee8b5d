import { SECOND, type Clock } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';

const MAX_AGE_MS = SECOND;

interface CacheEntry {
  /** When the read began, or when the write was stored. */
  readonly at: number;
  /** Set if the entry came from a read, which may still be under way. */
  readonly read: Promise<Item | undefined> | undefined;
  value: LazyItem | undefined;
}

/** The items that were read or written in the last second, by cache key. */
export class ItemCache {
  private readonly entries = new Map<string, CacheEntry>();
  private prunedAt: number;

  constructor(private readonly clock: Clock) {
    this.prunedAt = clock.now();
  }

  get(cacheKey: string): LazyItem | undefined {
    return this.recent(cacheKey)?.value;
  }

  /** A recent read of the item, which another caller can wait for instead of sending its own. */
  getRead(cacheKey: string): Promise<Item | undefined> | undefined {
    return this.recent(cacheKey)?.read;
  }

  set(cacheKey: string, value: LazyItem): void {
    this.add(cacheKey, { at: this.clock.now(), read: undefined, value });
  }

  setRead(cacheKey: string, read: Promise<Item | undefined>): void {
    const entry: CacheEntry = { at: this.clock.now(), read, value: undefined };
    // The answer goes on this entry and not into the map. A write that is stored during the read replaces the entry,
    // and the older answer must not replace the write.
    read.then((item) => {
      entry.value = new LazyItem(item);
    }, ignore);
    this.add(cacheKey, entry);
  }

  private recent(cacheKey: string): CacheEntry | undefined {
    const entry = this.entries.get(cacheKey);
    return entry && this.clock.now() - entry.at <= MAX_AGE_MS ? entry : undefined;
  }

  private add(cacheKey: string, entry: CacheEntry): void {
    this.entries.set(cacheKey, entry);
    if (entry.at - this.prunedAt >= MAX_AGE_MS) this.prune(entry.at);
  }

  private prune(now: number): void {
    this.prunedAt = now;
    for (const cacheKey of this.entries.keys()) {
      if (!this.recent(cacheKey)) this.entries.delete(cacheKey);
    }
  }
}
