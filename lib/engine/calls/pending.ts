import { ignore } from '../../core/deferred.ts';
import { HttpError, Interrupted, TableError } from '../../core/errors.ts';
import type { Call } from './call.ts';
import { describeThrown } from '../../core/serialized-error.ts';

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
  private readonly lastBySlot?: Map<string, Promise<unknown>>;

  constructor(private readonly call: Call) {
    if (call.trigger.kind === 'deploy') this.lastBySlot = new Map();
  }

  /**
   * Resolves once the effects so far have ended: those that `slot` waits for, or all. It rejects if the call has
   * been stopped by then. Undefined if there is nothing to wait for.
   */
  after(slot?: string): After {
    const { lastBySlot } = this;
    if (this.effects === 0) return undefined;
    const earlier = !lastBySlot
      ? this.last
      : slot === undefined
        ? Promise.allSettled(lastBySlot.values())
        : lastBySlot.get(slot);
    return earlier?.catch(ignore).then(() => {
      if (this.call.stopped) throw new Interrupted('The call was stopped.');
    });
  }

  /** An operation that changes nothing that the engine keeps in order. */
  ask<T>(start: () => Promise<T>): Promise<T> {
    return this.call.stopped ? never() : this.track(start(), undefined, true);
  }

  /** An effect whose result the handler waits for. */
  change<T>(slot: string, start: () => Promise<T>): Promise<T> {
    return this.call.stopped ? never() : this.track(this.after()?.then(start) ?? start(), slot, true);
  }

  /** A plain write. A script has long moved on when it ends, so an error ends the call instead of being thrown. */
  post(slot: string, start: (after: After) => Promise<void>): Promise<void> {
    return this.call.stopped ? never() : this.track(start(this.after(slot)), slot, false);
  }

  private track<T>(work: Promise<T>, slot: string | undefined, catchable: boolean): Promise<T> {
    this.operations++;
    if (slot !== undefined) {
      this.effects++;
      this.last = work;
      this.lastBySlot?.set(slot, work);
    }
    return work.then(
      (value) => (this.end(work, slot) ? value : never()),
      (error: unknown) => {
        if (!(error instanceof TableError || error instanceof HttpError))
          this.call.stop({ kind: 'interrupted', error });
        else if (!catchable) this.call.stop({ kind: 'failed', thrown: describeThrown(error) });
        return this.end(work, slot) ? Promise.reject(error) : never();
      },
    );
  }

  /** Says whether the handler may hear of it. */
  private end(work: Promise<unknown>, slot: string | undefined): boolean {
    this.operations--;
    if (slot !== undefined) {
      this.effects--;
      if (this.lastBySlot?.get(slot) === work) this.lastBySlot.delete(slot);
    }
    this.call.review();
    return !this.call.stopped;
  }
}

function never(): Promise<never> {
  return new Promise(ignore);
}
