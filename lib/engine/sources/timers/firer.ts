import { reportInterruption } from '../../calls/batch.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { deferred } from '../../../core/deferred.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import type { Worker } from '../../calls/worker.ts';
import type { NearTimers } from '../../state/wakeup-scheduler.ts';
import { claim, fire, type Claim } from './firing.ts';

const MAX_IN_FLIGHT = 500;

/** The timers that one invocation is firing. They run side by side, so a slow callback holds up no other. */
export class Firer {
  /** Timers that were interrupted and are due still. */
  readonly interrupted: string[] = [];
  private readonly running = new Set<string>();
  private readonly rounds = new Set<Promise<unknown>>();
  private suspects = 0;
  private alone: Promise<unknown> = Promise.resolve();
  private progress = deferred();

  constructor(
    private readonly worker: Worker,
    private readonly invocation: Invocation,
    private readonly near?: NearTimers,
  ) {}

  get busy(): boolean {
    return this.rounds.size > 0;
  }

  /** How many more timers may start. */
  get room(): number {
    return this.suspects > 0 ? 0 : MAX_IN_FLIGHT - this.running.size;
  }

  isRunning(pk: string): boolean {
    return this.running.has(pk);
  }

  /** Starts these timers without waiting for them. False if the gate is shut. */
  async start(pks: readonly string[]): Promise<boolean> {
    const { open } = await this.worker.admit();
    if (!open) return false;
    const scope = open(this.invocation, this.near);
    const round: Promise<unknown> = Promise.all(pks.map((pk) => this.claimAndFire(scope, pk))).finally(() => {
      scope.end();
      this.rounds.delete(round);
    });
    this.rounds.add(round);
    return true;
  }

  async finish(): Promise<void> {
    await Promise.all(this.rounds);
  }

  private async claimAndFire(scope: InvocationScope, pk: string): Promise<void> {
    this.running.add(pk);
    try {
      const claimed = await claim(scope, pk);
      if (claimed && !(await (claimed.suspect ? this.fireAlone(scope, claimed) : fire(scope, claimed))))
        this.interrupted.push(pk);
    } catch (error) {
      reportInterruption(scope, error);
      this.interrupted.push(pk);
    } finally {
      this.running.delete(pk);
      this.signal();
    }
  }

  private fireAlone(scope: InvocationScope, claimed: Claim): Promise<boolean> {
    this.suspects++;
    this.signal();
    const result = this.alone.then(async () => {
      while (this.running.size > this.suspects) await this.progress.promise;
      return fire(scope, claimed).finally(() => this.suspects--);
    });
    this.alone = result;
    return result;
  }

  private signal(): void {
    this.progress.resolve();
    this.progress = deferred();
  }
}
