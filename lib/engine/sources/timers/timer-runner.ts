import { deferred } from '../../../core/deferred.ts';
import { isStateful } from '../../../core/spec/spec.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { Batch } from '../../calls/batch.ts';
import { reportInterruption } from '../../calls/run-batch.ts';
import type { Worker } from '../../calls/worker.ts';
import type { AdoptTimer } from '../../state/wakeup-scheduler.ts';
import { claimTimer } from './claim.ts';
import { fireTimer } from './firing.ts';
import { TimerLedger } from './timer-ledger.ts';

const MAX_RUNNING = 500;

/** Fires timers for a poller or a helper. They run side by side, so a slow callback holds up no other. */
export class TimerRunner {
  /** The `pk` of each timer that has started and not ended. */
  private readonly running = new Set<string>();
  /** One for each call of `start` whose timers have not all ended. */
  private readonly batches = new Set<Promise<unknown>>();
  private readonly interrupted: string[] = [];
  /** How many of the running timers must run alone, and the end of the line in which they wait. */
  private aloneCount = 0;
  private lastAlone: Promise<unknown> = Promise.resolve();
  /** Resolves when a timer next ends or joins that line. */
  private changed = deferred();

  constructor(
    private readonly worker: Worker,
    private readonly invocation: Invocation,
    private readonly adoptTimer?: AdoptTimer,
  ) {}

  get busy(): boolean {
    return this.batches.size > 0;
  }

  /** How many more timers may start now. */
  get capacity(): number {
    return this.aloneCount > 0 ? 0 : MAX_RUNNING - this.running.size;
  }

  get hasInterrupted(): boolean {
    return this.interrupted.length > 0;
  }

  isRunning(pk: string): boolean {
    return this.running.has(pk);
  }

  /** Returns and forgets the timers that were interrupted, and so are still due. */
  takeInterrupted(): string[] {
    return this.interrupted.splice(0);
  }

  /** Starts these timers without waiting for them. Returns false if it could not, because the gate is shut. */
  async start(pks: readonly string[]): Promise<boolean> {
    if (pks.length === 0) return true;
    const { openScope } = await this.worker.admit();
    if (!openScope) return false;
    const scope = openScope(this.invocation, this.adoptTimer);
    const ledger = new TimerLedger(scope);
    const batch = new Batch(scope, isStateful(scope.revision.spec) ? ledger : undefined);
    const ended: Promise<unknown> = Promise.all(
      pks.map((pk) => this.claimAndFire(batch, ledger, pk)),
    ).finally(() => {
      scope.end();
      this.batches.delete(ended);
    });
    this.batches.add(ended);
    return true;
  }

  /** Waits for the timers that have started so far. */
  async finish(): Promise<void> {
    await Promise.all(this.batches);
  }

  private async claimAndFire(batch: Batch, ledger: TimerLedger, pk: string): Promise<void> {
    const { scope } = batch;
    this.running.add(pk);
    try {
      const claim = await claimTimer(scope, pk);
      if (!claim) return;
      const fire = (): Promise<boolean> => fireTimer(batch, ledger, claim);
      const done = claim.mayBePoison ? await this.fireAlone(fire) : await fire();
      if (!done) this.interrupted.push(pk);
    } catch (error) {
      reportInterruption(scope, error);
      this.interrupted.push(pk);
    } finally {
      this.running.delete(pk);
      this.signalChange();
    }
  }

  /**
   * Fires a timer with no other call beside it, so that a crash can only be its own (see calls/poison.ts). Such
   * timers take turns, and each also waits for the ordinary timers to end. No new timer starts meanwhile.
   */
  private fireAlone(fire: () => Promise<boolean>): Promise<boolean> {
    this.aloneCount++;
    this.signalChange();
    const done = this.lastAlone.then(async () => {
      while (this.running.size > this.aloneCount) await this.changed.promise;
      try {
        return await fire();
      } finally {
        this.aloneCount--;
      }
    });
    this.lastAlone = done;
    return done;
  }

  private signalChange(): void {
    this.changed.resolve();
    this.changed = deferred();
  }
}
