import type { LazyItem } from '../../core/items/lazy-item.ts';
import type { BatchHandle } from '../../engine/calls/handlers.ts';
import type { ReadMessage } from '../../engine/calls/operations.ts';
import { NO_TIMER, PENDING_TIMER } from './round-data.ts';

const MAX_POPULAR_READS = 16;

/** A read whose answer can serve every call of a round. */
export interface SharedRead {
  readonly cacheKey: string;
  readonly operation: ReadMessage;
}

/** What the rounds of one batch have learned about the data that its calls read. */
export class PrefetchState {
  /** Reads that several calls have asked for, by cache key. Their answers go with every round. */
  readonly popular = new Map<string, SharedRead>();
  private readonly asked = new Set<string>();

  constructor(private readonly batch: BatchHandle) {}

  noteRead(read: SharedRead): void {
    const { cacheKey } = read;
    if (this.asked.has(cacheKey) && this.popular.size < MAX_POPULAR_READS) this.popular.set(cacheKey, read);
    this.asked.add(cacheKey);
  }

  /** The answer to a read at this moment. Undefined if it was never fetched, or has grown too old. */
  peek({ cacheKey, operation }: SharedRead): LazyItem | undefined {
    const [name, callback, reference] = operation;
    if (name === 'read') return this.batch.peekItem(cacheKey);
    const exists = this.batch.peekTimer(callback, reference);
    if (exists === undefined) return undefined;
    return exists ? PENDING_TIMER : NO_TIMER;
  }
}
