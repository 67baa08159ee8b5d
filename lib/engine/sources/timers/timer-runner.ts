import { deferred } from '../../../core/deferred.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { reportInterruption } from '../../calls/batch.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { Worker } from '../../calls/worker.ts';
import type { AdoptTimer } from '../../state/wakeup-scheduler.ts';
import { claimTimer, fireTimer, type Claim } from './firing.ts';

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
    const batch: Promise<unknown> = Promise.all(pks.map((pk) => this.claimAndFire(scope, pk))).finally(() => {
      scope.end();
      this.batches.delete(batch);
    });
    this.batches.add(batch);
    return true;
  }

  /** Waits for the timers that have started so far. */
  async finish(): Promise<void> {
    await Promise.all(this.batches);
  }

  private async claimAndFire(scope: InvocationScope, pk: string): Promise<void> {
    this.running.add(pk);
    try {
      const claim = await claimTimer(scope, pk);
      if (!claim) return;
      const done = claim.mayBePoison ? await this.fireAlone(scope, claim) : await fireTimer(scope, claim);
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
  private fireAlone(scope: InvocationScope, claim: Claim): Promise<boolean> {
    this.aloneCount++;
    this.signalChange();
    const done = this.lastAlone.then(async () => {
      while (this.running.size > this.aloneCount) await this.changed.promise;
      try {
        return await fireTimer(scope, claim);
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
