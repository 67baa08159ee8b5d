import { setTimeout } from 'node:timers/promises';
import { SECOND, type Clock } from '../../../core/clock.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import type { OpenControl } from '../../state/control.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { Worker } from '../../calls/worker.ts';
import { Agenda } from './due-queue.ts';
import { Alarms, HORIZON_MS } from '../../state/wakeup-scheduler.ts';
import { Firer } from './firer.ts';
import { SHARDS, upcomingIn, type Upcoming } from '../../state/timer-rows.ts';
import { announce, wake, Watch } from '../../state/poller-lease.ts';

export const PAGE = 250;
export const POLL_MS = 250;
/** After a touch the index is read again, ever less often, for this long: it may lag. */
const INDEX_LAG_MS = 6 * SECOND;
const HELP_MS = 10 * SECOND;
/** Timers that AWS keeps interrupting are left to the sweep, and the others go on. */
const MAX_SETBACKS = 6;

/** Fires what is due, stays up for what is due within the horizon, and ends when a newer watcher starts. */
export class Watcher {
  private readonly clock: Clock;
  private readonly watch: Watch;
  private readonly firer: Firer;
  private readonly agenda = new Agenda((pk) => !this.firer.isRunning(pk));
  /** When each shard must be read next, if ever: its last page was full, or a helper has it until then. */
  private readonly rereadAt = SHARDS.map(() => 0);
  private readonly helpedUntil = SHARDS.map(() => 0);
  private readAt = 0;
  private promisedAt = 0;
  private setbacks = 0;
  private watching = true;

  constructor(
    private readonly worker: Worker,
    private readonly state: StateTable,
    private readonly control: OpenControl,
    private readonly invocation: Invocation,
  ) {
    this.clock = worker.host.clock;
    this.watch = new Watch(state);
    this.firer = new Firer(worker, invocation, (timer) => this.entrust(timer));
  }

  async run(): Promise<void> {
    const { clock, state, control, watch } = this;
    const lastStart = this.invocation.deadline - control.revision.spec.settings.timeoutMs - 10 * SECOND;
    // Lambda cuts off a chain of functions that invoke each other, so the successor comes from Scheduler.
    let handOverAt = lastStart - HORIZON_MS;
    await watch.take(clock.now());
    try {
      while (
        watch.held &&
        clock.now() < lastStart &&
        !this.invocation.signal.aborted &&
        (await this.fireDue())
      ) {
        if (clock.now() >= handOverAt) {
          await new Alarms(clock, state, control.wiring, this.worker.memory).scheduleSoon();
          handOverAt = Infinity;
        }
        if (!(await this.rest(Math.min(handOverAt, lastStart)))) return;
      }
      if (watch.held) await watch.promise(undefined);
    } finally {
      this.watching = false;
      await this.firer.finish();
    }
    const bequeathed = this.agenda.earliest(({ entrusted }) => entrusted);
    if (!watch.held && bequeathed < Infinity) await announce(state, clock, control.wiring, bequeathed);
  }

  /** False if the gate has shut. */
  private async fireDue(): Promise<boolean> {
    await this.readIndex();
    const interrupted = this.firer.interrupted.splice(0);
    if (interrupted.length > 0 && ++this.setbacks <= MAX_SETBACKS) {
      const due = this.clock.now() + POLL_MS * 2 ** this.setbacks;
      for (const pk of interrupted) this.agenda.add({ pk, due });
    }
    const due = this.agenda.take(this.clock.now(), this.firer.room);
    return due.length === 0 || this.firer.start(due);
  }

  /** Waits until there is something to do. False if there never will be. */
  private async rest(latest: number): Promise<boolean> {
    const { clock, firer, watch } = this;
    // Most callbacks end within moments, and may well change the plan.
    if (firer.busy)
      await Promise.race([
        firer.finish(),
        setTimeout(Math.min(POLL_MS, Math.max(10, this.nextLook() - clock.now()))),
      ]);
    const promised = firer.busy ? clock.now() + POLL_MS : this.nextLook();
    // With timers close together, one visit to the watch in each poll's time does for them all.
    if (Math.max(clock.now(), firer.busy ? 0 : promised) >= this.promisedAt + POLL_MS)
      await this.promise(promised === Infinity ? undefined : Math.min(promised, latest));
    if (firer.busy || !watch.held) return true;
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
    return this.watch.promise(look);
  }

  private nextLook(): number {
    if (this.firer.interrupted.length > 0) return this.clock.now();
    return this.firer.room > 0
      ? Math.min(this.agenda.earliest(), this.pollAt(), ...this.rereadAt)
      : this.pollAt();
  }

  private pollAt(): number {
    const sinceTouch = this.readAt - this.watch.touched;
    return sinceTouch >= INDEX_LAG_MS ? Infinity : this.readAt + Math.max(POLL_MS, sinceTouch);
  }

  private async readIndex(): Promise<void> {
    const now = this.clock.now();
    const all = this.readAt < this.watch.touched || now >= this.pollAt() || this.readAt === 0;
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
      this.agenda.replace(shard, []);
      return wake(this.state, this.control.wiring, { help: { shard, until } });
    }
    this.agenda.replace(shard, page);
    this.rereadAt[shard] = last ? last.due - SECOND / 2 : Infinity;
  }

  private entrust({ pk, due }: Upcoming): boolean {
    if (!this.watching) return false;
    this.agenda.add({ pk, due, entrusted: true });
    return true;
  }
}
