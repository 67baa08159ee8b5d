import { ignore } from '../../core/deferred.ts';
import { HttpError, Interrupted, TableError } from '../../core/errors.ts';
import { serializeError } from '../../core/serialized-error.ts';
import type { Run } from './run.ts';

/** Whether each of a call's effects waits for all those before it, or only for those on the same item. */
export type EffectOrder = 'program' | 'perItem';

/** Stands in for the cache key of an effect that is not about one item. */
const WHOLE_CALL = '';

type After = Promise<void> | undefined;

/**
 * Counts the operations of one call that have not ended, and keeps its effects in order. A batch has a thousand
 * of these alive at once, and their size decides how long garbage collection takes, so they hold little.
 */
export class Pending {
  operations = 0;
  /** How many of those operations are effects. */
  effects = 0;
  /** The latest effect, which the next one waits for. */
  private last?: Promise<unknown>;
  /** The latest effect on each item. It is kept only if effects are ordered item by item. */
  private readonly lastByKey?: Map<string, Promise<unknown>>;

  /** `onOperationEnd` is called whenever an operation has ended. */
  constructor(
    private readonly call: Run & { onOperationEnd(): void },
    order: EffectOrder,
  ) {
    if (order === 'perItem') this.lastByKey = new Map();
  }

  /**
   * Resolves once the effects that an operation on `cacheKey` must wait for have ended. Without a key, it waits
   * for all. It rejects if the call has been stopped by then, and is undefined if there is nothing to wait for.
   */
  after(cacheKey?: string): After {
    if (this.effects === 0) return undefined;
    const earlier = this.effectsBefore(cacheKey);
    return earlier?.catch(ignore).then(() => {
      if (this.call.stopped) throw new Interrupted('The call was stopped.');
    });
  }

  /** Starts an operation that later effects need not wait for: a read or an HTTP request. */
  read<T>(start: () => Promise<T>): Promise<T> {
    return this.call.stopped ? never() : this.track(start(), undefined, true);
  }

  /** Starts an effect whose result the handler waits for, once the earlier effects have ended. */
  writeAndWait<T>(cacheKey: string, start: () => Promise<T>): Promise<T> {
    if (this.call.stopped) return never();
    const work = this.after()?.then(start) ?? start();
    return this.track(work, cacheKey, true);
  }

  /**
   * Starts a plain write, which must not leave before `after` resolves. A script has long moved on by the time
   * that the write ends, so an error fails the call instead of being thrown at the handler.
   */
  enqueueWrite(cacheKey: string, start: (after: After) => Promise<void>): Promise<void> {
    return this.call.stopped ? never() : this.track(start(this.after(cacheKey)), cacheKey, false);
  }

  /** Tracks a commit, which is under way already. Like a plain write, it fails the call if DynamoDB finds it invalid. */
  commit(stored: Promise<void>): Promise<void> {
    return this.track(stored, WHOLE_CALL, false);
  }

  private effectsBefore(cacheKey: string | undefined): Promise<unknown> | undefined {
    if (!this.lastByKey) return this.last;
    if (cacheKey === undefined) return Promise.allSettled(this.lastByKey.values());
    return this.lastByKey.get(cacheKey);
  }

  /** Only an effect has a `cacheKey`. `catchable` says whether the handler's own mistakes are thrown at it. */
  private track<T>(work: Promise<T>, cacheKey: string | undefined, catchable: boolean): Promise<T> {
    this.operations++;
    if (cacheKey !== undefined) {
      this.effects++;
      this.last = work;
      this.lastByKey?.set(cacheKey, work);
    }
    return work.then(
      (value) => (this.end(work, cacheKey) ? value : never()),
      (error: unknown) => {
        const isHandlersMistake = error instanceof TableError || error instanceof HttpError;
        if (!isHandlersMistake) this.call.stop({ kind: 'interrupted', error });
        else if (!catchable) this.call.stop({ kind: 'failed', thrown: serializeError(error) });
        return this.end(work, cacheKey) ? Promise.reject(error) : never();
      },
    );
  }

  /** Counts an operation as ended. False if the call has been stopped, so the handler must not get the result. */
  private end(work: Promise<unknown>, cacheKey: string | undefined): boolean {
    this.operations--;
    if (cacheKey !== undefined) {
      this.effects--;
      if (this.lastByKey?.get(cacheKey) === work) this.lastByKey.delete(cacheKey);
    }
    this.call.onOperationEnd();
    return !this.call.stopped;
  }
}

/** What an operation of a stopped call returns. */
export function never(): Promise<never> {
  return new Promise(ignore);
}
