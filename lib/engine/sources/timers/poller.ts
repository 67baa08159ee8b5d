import { SECOND, type Clock } from '../../../core/clock.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import type { OpenControl } from '../../state/control.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { Worker } from '../../calls/worker.ts';
import { DueQueue } from './due-queue.ts';
import { WakeupScheduler, HORIZON_MS } from '../../state/wakeup-scheduler.ts';
import { Firer } from './firer.ts';
import { SHARDS, upcomingIn, type Upcoming } from '../../state/timer-rows.ts';
import { announce, wake, PollerLease } from '../../state/poller-lease.ts';

export const PAGE = 250;
export const POLL_MS = 250;
/** After a touch the index is read again, ever less often, for this long: it may lag. */
const INDEX_LAG_MS = 6 * SECOND;
const HELP_MS = 10 * SECOND;
/** Timers that AWS keeps interrupting are left to the sweep, and the others go on. */
const MAX_SETBACKS = 6;

/** Fires what is due, stays up for what is due within the horizon, and ends when a newer watcher starts. */
export class TimerPoller {
  private readonly clock: Clock;
  private readonly lease: PollerLease;
  private readonly firer: Firer;
  private readonly dueQueue = new DueQueue((pk) => !this.firer.isRunning(pk));
  /** When each shard must be read next, if ever: its last page was full, or a helper has it until then. */
  private readonly rereadAt = SHARDS.map(() => 0);
  private readonly helpedUntil = SHARDS.map(() => 0);
  private readAt = 0;
  private promisedAt = 0;
  private setbacks = 0;
  private polling = true;

  constructor(
    private readonly worker: Worker,
    private readonly state: StateTable,
    private readonly control: OpenControl,
    private readonly invocation: Invocation,
  ) {
    this.clock = worker.host.clock;
    this.lease = new PollerLease(state);
    this.firer = new Firer(worker, invocation, (timer) => this.adopt(timer));
  }

  async run(): Promise<void> {
    const { clock, state, control, lease } = this;
    const lastStart = this.invocation.deadline - control.revision.spec.settings.timeoutMs - 10 * SECOND;
    // Lambda cuts off a chain of functions that invoke each other, so the successor comes from Scheduler.
    let handOverAt = lastStart - HORIZON_MS;
    await lease.take(clock.now());
    try {
      while (
        lease.held &&
        clock.now() < lastStart &&
        !this.invocation.signal.aborted &&
        (await this.fireDue())
      ) {
        if (clock.now() >= handOverAt) {
          await new WakeupScheduler(clock, state, control.wiring, this.worker.memory).scheduleSoon();
          handOverAt = Infinity;
        }
        if (!(await this.rest(Math.min(handOverAt, lastStart)))) return;
      }
      if (lease.held) await lease.promise(undefined);
    } finally {
      this.polling = false;
      await this.firer.finish();
    }
    const handedOver = this.dueQueue.earliest(({ localOnly }) => localOnly);
    if (!lease.held && handedOver < Infinity) await announce(state, clock, control.wiring, handedOver);
  }

  /** False if the gate has shut. */
  private async fireDue(): Promise<boolean> {
    await this.readIndex();
    const interrupted = this.firer.interrupted.splice(0);
    if (interrupted.length > 0 && ++this.setbacks <= MAX_SETBACKS) {
      const due = this.clock.now() + POLL_MS * 2 ** this.setbacks;
      for (const pk of interrupted) this.dueQueue.add({ pk, due });
    }
    const due = this.dueQueue.take(this.clock.now(), this.firer.room);
    return due.length === 0 || this.firer.start(due);
  }

  /** Waits until there is something to do. False if there never will be. */
  private async rest(latest: number): Promise<boolean> {
    const { clock, firer, lease } = this;
    // Most callbacks end within moments, and may well change the plan.
    if (firer.busy)
      await Promise.race([
        firer.finish(),
        clock.sleep(Math.min(POLL_MS, Math.max(10, this.nextLook() - clock.now()))),
      ]);
    const promised = firer.busy ? clock.now() + POLL_MS : this.nextLook();
    // With timers close together, one visit to the watch in each poll's time does for them all.
    if (Math.max(clock.now(), firer.busy ? 0 : promised) >= this.promisedAt + POLL_MS)
      await this.promise(promised === Infinity ? undefined : Math.min(promised, latest));
    if (firer.busy || !lease.held) return true;
    const look = Math.min(promised, this.nextLook());
    if (look === Infinity) return false;
    const [until, asleepAt] = [Math.min(look, latest), clock.now()];
    await clock.idle(Math.max(0, until - asleepAt));
    // A writer may have relied on the promise while this slept. After a short sleep, the next visit will do.
    if (until - asleepAt >= POLL_MS || clock.now() < until) await this.promise(clock.now());
    return true;
  }

  private promise(look: number | undefined): Promise<void> {
    this.promisedAt = this.clock.now();
    return this.lease.promise(look);
  }

  private nextLook(): number {
    if (this.firer.interrupted.length > 0) return this.clock.now();
    return this.firer.room > 0
      ? Math.min(this.dueQueue.earliest(), this.pollAt(), ...this.rereadAt)
      : this.pollAt();
  }

  private pollAt(): number {
    const sinceTouch = this.readAt - this.lease.touched;
    return sinceTouch >= INDEX_LAG_MS ? Infinity : this.readAt + Math.max(POLL_MS, sinceTouch);
  }

  private async readIndex(): Promise<void> {
    const now = this.clock.now();
    const all = this.readAt < this.lease.touched || now >= this.pollAt() || this.readAt === 0;
    if (all) this.readAt = now;
    const shards = SHARDS.filter(
      (shard) => now >= this.helpedUntil[shard]! && (all || now >= this.rereadAt[shard]!),
    );
    await Promise.all(shards.map((shard) => this.readShard(shard, now)));
  }

  private async readShard(shard: number, now: number): Promise<void> {
    const page = await upcomingIn(this.state, shard, now + HORIZON_MS, PAGE);
    const last = page[PAGE - 1];
    if (last && last.due <= now + SECOND) {
      const until = (this.rereadAt[shard] = this.helpedUntil[shard] = now + HELP_MS);
      this.dueQueue.replace(shard, []);
      return wake(this.state, this.control.wiring, { help: { shard, until } });
    }
    this.dueQueue.replace(shard, page);
    this.rereadAt[shard] = last ? last.due - SECOND / 2 : Infinity;
  }

  private adopt({ pk, due }: Upcoming): boolean {
    if (!this.polling) return false;
    this.dueQueue.add({ pk, due, localOnly: true });
    return true;
  }
}
