import { deferred } from '../../../core/deferred.ts';
import { Interrupted } from '../../../core/errors.ts';
import type { Stretch } from './stretch.ts';

/**
 * A change's place among the changes of its item. If each waited for the one before to be stored, a busy item would
 * need a transaction for every change. So a call may start as soon as the last stretch of the one before is waiting to
 * be committed. It then depends on that stretch: it shows the world nothing until that is stored, and runs again after
 * it if that is discarded.
 */
export class ItemOrder {
  private lastStretch?: Stretch;
  private result?: 'delivered' | 'undone';
  private changed = deferred();

  constructor(private previous?: ItemOrder) {}

  /** Resolves when this call may run, with the stretch on which it then depends, if any. */
  async mayRun(): Promise<Stretch | undefined> {
    const { previous } = this;
    if (!previous) return undefined;
    await previous.released();
    if (previous.result === 'undone') throw new Interrupted('An earlier change of the item was interrupted.');
    return previous.result ? undefined : previous.lastStretch;
  }

  /** Resolves when the item's next call may run, or never will. */
  async released(): Promise<void> {
    while (!this.result && (!this.lastStretch || this.lastStretch.conflict)) await this.changed.promise;
  }

  /** Resolves when the calls before this one have ended. */
  async previousEnded(): Promise<void> {
    const { previous } = this;
    while (previous && !previous.result) await previous.changed.promise;
  }

  /** The call's last stretch is waiting to be committed. */
  release(lastStretch: Stretch): void {
    this.lastStretch = lastStretch;
    this.announce();
  }

  /** A call that ends early, such as by a timeout, must not let the next one overtake those before it. */
  async end(result: 'delivered' | 'undone'): Promise<void> {
    await this.previousEnded();
    this.result = this.previous?.result === 'undone' ? 'undone' : result;
    this.previous = undefined;
    this.announce();
  }

  private announce(): void {
    this.changed.resolve();
    this.changed = deferred();
  }
}
