import type { Chance } from '../faults.ts';
import type { Timeline } from '../timeline.ts';
import type { Database } from './dynalite-internals.ts';

interface DelayedWrite {
  readonly dueAt: number;
  readonly apply: (done: () => void) => void;
}

/**
 * The `indexLag` fault: writes reach the global indexes late, but in their order. Only a read of an index
 * can notice the lag, so the writes wait in a queue, and each such read first applies those that are due.
 */
export class IndexLag {
  private readonly queue: DelayedWrite[] = [];
  private catchingUp: Promise<void> = Promise.resolve();

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
  ) {}

  /** Returns a view of the index that queues its writes, or the index itself if nothing lags. */
  wrap(index: Database): Database {
    // After the fault is turned off, a new write must still not overtake those in the queue.
    if (!this.chance.faults.indexLag && this.queue.length === 0) return index;
    return {
      ...index,
      put: (key, item, callback) => {
        this.enqueue((done) => index.put(key, item, () => done()));
        callback();
      },
      del: (key, callback) => {
        this.enqueue((done) => index.del(key, () => done()));
        callback();
      },
    };
  }

  /** Applies the writes that are due. Concurrent readers take turns, so that none is applied twice. */
  catchUp(): Promise<void> {
    this.catchingUp = this.catchingUp.then(() => this.applyDueWrites());
    return this.catchingUp;
  }

  private enqueue(apply: DelayedWrite['apply']): void {
    const lag = this.chance.random() * (this.chance.faults.indexLag ?? 0);
    this.queue.push({ dueAt: this.timeline.now() + lag, apply });
  }

  private async applyDueWrites(): Promise<void> {
    for (;;) {
      const oldest = this.queue[0];
      if (!oldest || oldest.dueAt > this.timeline.now()) return;
      await new Promise<void>(oldest.apply);
      // The write leaves the queue only now, so that `wrap` lets no other write pass it meanwhile.
      this.queue.shift();
    }
  }
}
