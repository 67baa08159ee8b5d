import { ignore } from '../../core/deferred.ts';
import { HttpError, Interrupted, TableError } from '../../core/errors.ts';
import type { Call } from './call.ts';
import { serializeError } from '../../core/serialized-error.ts';

type After = Promise<void> | undefined;

/**
 * The operations of one call that have not ended, and the order of its effects. A batch has a thousand of these
 * alive at once, and what they hold decides how long garbage collection takes, so they hold little.
 */
export class Pending {
  operations = 0;
  effects = 0;
  private last?: Promise<unknown>;
  /** In OnDeploy, only effects on the same item wait for each other. */
  private readonly lastByKey?: Map<string, Promise<unknown>>;

  constructor(private readonly call: Call) {
    if (call.trigger.kind === 'deploy') this.lastByKey = new Map();
  }

  /**
   * Resolves once the effects so far have ended: those that `slot` waits for, or all. It rejects if the call has
   * been stopped by then. Undefined if there is nothing to wait for.
   */
  after(cacheKey?: string): After {
    const { lastByKey } = this;
    if (this.effects === 0) return undefined;
    const earlier = !lastByKey
      ? this.last
      : cacheKey === undefined
        ? Promise.allSettled(lastByKey.values())
        : lastByKey.get(cacheKey);
    return earlier?.catch(ignore).then(() => {
      if (this.call.stopped) throw new Interrupted('The call was stopped.');
    });
  }

  /** An operation that changes nothing that the engine keeps in order. */
  read<T>(start: () => Promise<T>): Promise<T> {
    return this.call.stopped ? never() : this.track(start(), undefined, true);
  }

  /** An effect whose result the handler waits for. */
  writeAndWait<T>(cacheKey: string, start: () => Promise<T>): Promise<T> {
    return this.call.stopped ? never() : this.track(this.after()?.then(start) ?? start(), cacheKey, true);
  }

  /** A plain write. A script has long moved on when it ends, so an error ends the call instead of being thrown. */
  enqueueWrite(cacheKey: string, start: (after: After) => Promise<void>): Promise<void> {
    return this.call.stopped ? never() : this.track(start(this.after(cacheKey)), cacheKey, false);
  }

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
        if (!(error instanceof TableError || error instanceof HttpError))
          this.call.stop({ kind: 'interrupted', error });
        else if (!catchable) this.call.stop({ kind: 'failed', thrown: serializeError(error) });
        return this.end(work, cacheKey) ? Promise.reject(error) : never();
      },
    );
  }

  /** Says whether the handler may hear of it. */
  private end(work: Promise<unknown>, cacheKey: string | undefined): boolean {
    this.operations--;
    if (cacheKey !== undefined) {
      this.effects--;
      if (this.lastByKey?.get(cacheKey) === work) this.lastByKey.delete(cacheKey);
    }
    this.call.review();
    return !this.call.stopped;
  }
}

function never(): Promise<never> {
  return new Promise(ignore);
}
