import { deferred } from '../../../core/deferred.ts';
import { perform, type OperationMessage } from '../operations.ts';
import { never } from '../pending.ts';
import type { Conflict } from '../run.ts';
import type { CallParts } from './call-parts.ts';
import type { CallTurns } from './call-turns.ts';
import { Stretch } from './stretch.ts';

/**
 * Cuts one run into stretches, and has each validated and stored. The run's operations wait while that goes on, so
 * a stretch always starts from stored state.
 */
export class CallCommits {
  /** The stretch that new effects join. */
  stretch: Stretch;
  /** Exists while operations must wait. */
  private barrier?: Promise<void>;
  private awaited?: { readonly stretch: Stretch; readonly stored: Promise<boolean> };
  /** How many long waits the run is in. Ending counts as one. */
  private waits = 0;

  constructor(
    private readonly parts: CallParts,
    private readonly turns: CallTurns,
  ) {
    this.stretch = new Stretch(parts.run.trigger);
    if (parts.after) this.stretch.dependencies.add(parts.after);
    parts.batch.committer.countActive(1);
  }

  /** Does `work` at once, or in its turn after the commit that is under way. A stopped run does nothing. */
  whenFree<T>(work: () => T | Promise<T>): T | Promise<T> {
    if (this.parts.run.stopped) return never();
    return this.barrier ? this.barrier.then(() => this.whenFree(work)) : work();
  }

  /** Holds back the run's other operations until `work` is done. It must be called from `whenFree`. */
  async exclusively<T>(work: () => Promise<T>): Promise<T> {
    if (this.barrier) return work();
    const { promise, resolve } = deferred();
    this.barrier = promise;
    // If the work fails the run stops, and the barrier must stay so that no later effect is stored without this one.
    const result = await work();
    this.barrier = undefined;
    resolve();
    return result;
  }

  /** Stores the stretch. `last` says that the handler has returned. After a conflict the call runs again. */
  commit(last: boolean): Promise<void> {
    return this.exclusively(async () => {
      const { stretch } = this;
      const conflict = await this.store(last);
      if (conflict) await this.rerun(conflict, stretch.writes.keys());
    });
  }

  /**
   * Stores the stretch for a handler that awaits its writes, together with those that it starts in the same breath.
   * False means that the stretch held only swaps and was discarded. Each can then be told so, which spares the call
   * a rerun, and its own clients a second request.
   */
  commitAwaited(): Promise<boolean> {
    const { stretch } = this;
    if (this.awaited?.stretch !== stretch) {
      const stored = Promise.resolve().then(() => this.whenFree(() => this.storeAwaited(stretch)));
      this.awaited = { stretch, stored };
    }
    return this.awaited.stored;
  }

  /** Resolves when the stretches on which this one depends are stored or discarded. */
  async dependenciesEnded({ dependencies }: Stretch): Promise<void> {
    await this.wait(Promise.allSettled(Array.from(dependencies, ({ ended }) => ended)));
  }

  /** Drops the effects that are not committed. What the run has read must still have been true. */
  dropEffects(): void {
    const { dependencies } = this.stretch;
    this.stretch = new Stretch(this.parts.run.trigger);
    for (const dependency of dependencies) this.stretch.dependencies.add(dependency);
  }

  /** Stops the run, so that the call runs again and reads these items anew. */
  rerun(conflict: Conflict, cacheKeys: Iterable<string>): Promise<never> {
    this.parts.journal.noteConflict(cacheKeys);
    this.parts.run.stop(conflict);
    return never();
  }

  /** Marks a wait during which the batch's next commit should not wait for this run. */
  async inactive<T>(wait: Promise<T>): Promise<T> {
    this.becomeInactive();
    try {
      return await wait;
    } finally {
      this.waits--;
      if (this.waits === 0) this.parts.batch.committer.countActive(1);
    }
  }

  becomeInactive(): void {
    if (this.waits === 0) this.parts.batch.committer.countActive(-1);
    this.waits++;
  }

  private storeAwaited(stretch: Stretch): boolean | Promise<boolean> {
    // Another operation has committed the stretch meanwhile.
    if (stretch !== this.stretch) return true;
    return this.exclusively(async () => {
      const conflict = await this.store(false);
      if (!conflict) return true;
      if (!stretch.onlySwaps) return this.rerun(conflict, stretch.writes.keys());
      const { batch, journal, run } = this.parts;
      journal.noteConflict(stretch.writes.keys());
      journal.retract(stretch.swapReads);
      this.turns.release();
      if (conflict.outside) await this.wait(batch.reruns.enter(run.trigger));
      return false;
    });
  }

  private async store(last: boolean): Promise<Conflict | undefined> {
    const { batch, journal, run } = this.parts;
    const { stretch } = this;
    this.stretch = new Stretch(run.trigger);
    this.turns.release((cacheKey) => !stretch.writes.has(cacheKey) && !stretch.confirmed.has(cacheKey));
    // A transaction takes its place in line behind its dependencies. Anything else must wait for them here.
    if (!stretch.stateful && stretch.dependencies.size > 0) {
      await this.dependenciesEnded(stretch);
      if (run.stopped) return never();
    }
    if (!batch.workspace.validate(stretch)) return { kind: 'conflict', outside: stretch.hasLostDependency() };
    if (batch.workspace.needsTransaction(stretch)) return this.storeInTransaction(stretch, last);
    if (stretch.hasEffects) {
      await this.performPlainly(stretch.plainWrites);
      journal.markApplied(false);
    }
    await this.announceTimers(stretch);
    return undefined;
  }

  private async storeInTransaction(stretch: Stretch, last: boolean): Promise<Conflict | undefined> {
    const { batch, journal, pending, run } = this.parts;
    // If work must follow the transaction, the ledger may not call the call complete, or a crash would lose that work.
    const hasNearTimer = stretch.timers.some(({ due }) => batch.scope.wakeups.isNear(due));
    const completes = last && stretch.writeBacks.length === 0 && !hasNearTimer;
    batch.committer.add(stretch, completes ? undefined : journal.nextChunk());
    if (completes) this.parts.order?.release(stretch);
    const stored = stretch.ended.then((conflict) => {
      if (conflict) return;
      journal.markApplied(!completes);
      batch.reruns.leave(run.trigger);
    });
    // As a pending effect, the transaction keeps even a stopped call from ending before its outcome is known.
    await this.wait(pending.commit(stored));
    if (stretch.conflict) return stretch.conflict;
    await this.announceTimers(stretch);
    await this.performPlainly(stretch.writeBacks);
    return undefined;
  }

  private async performPlainly(writes: readonly OperationMessage[]): Promise<void> {
    if (writes.length > 0)
      await this.inactive(Promise.all(writes.map((write) => perform(this.parts.direct, write))));
  }

  private async announceTimers({ timers }: Stretch): Promise<void> {
    const { wakeups } = this.parts.batch.scope;
    if (timers.length > 0)
      await this.wait(Promise.all(timers.flatMap((timer) => wakeups.stored(timer) ?? [])));
  }

  /** A wait for other calls or for a commit is not the handler's time. */
  private wait<T>(promise: Promise<T>): Promise<T> {
    return this.inactive(this.parts.run.queue(promise));
  }
}
