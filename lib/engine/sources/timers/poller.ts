import { SECOND, type Clock } from '../../../core/clock.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import type { Worker } from '../../calls/worker.ts';
import type { OpenControl } from '../../state/control.ts';
import { notifyPoller, PollerLease } from '../../state/poller-lease.ts';
import type { StateTable } from '../../state/state-table.ts';
import type { Upcoming } from '../../state/timer-rows.ts';
import { HORIZON_MS, WakeupScheduler } from '../../state/wakeup-scheduler.ts';
import { DueQueue } from './due-queue.ts';
import { IndexReader, POLL_MS } from './index-reader.ts';
import { TimerRunner } from './timer-runner.ts';

/** The last callback must be able to use its whole timeout, and still end this long before Lambda's deadline. */
const DEADLINE_MARGIN_MS = 10 * SECOND;
/** How often a poller queues interrupted timers again. After that it leaves them to the sweep, and goes on. */
const MAX_RETRIES = 6;
/** The shortest wait for running callbacks, which keeps the loop from spinning. */
const MIN_WAIT_MS = 10;

/**
 * The invocation that fires timers on time. It reads the index, starts the timers that are due, and sleeps until
 * the next one. Before a sleep it writes into its lease when it will be awake (see state/poller-lease.ts).
 *
 * It ends when no timer is due within the horizon, a newer poller takes the lease, the gate shuts, or Lambda's
 * deadline comes near.
 */
export class TimerPoller {
  private readonly clock: Clock;
  private readonly lease: PollerLease;
  private readonly runner: TimerRunner;
  private readonly queue: DueQueue;
  private readonly index: IndexReader;
  private renewedAt = 0;
  private retryCount = 0;
  private polling = true;

  constructor(
    private readonly worker: Worker,
    private readonly state: StateTable,
    private readonly control: OpenControl,
    private readonly invocation: Invocation,
  ) {
    this.clock = worker.host.clock;
    this.lease = new PollerLease(state);
    this.runner = new TimerRunner(worker, invocation, (timer) => this.adopt(timer));
    this.queue = new DueQueue((pk) => !this.runner.isRunning(pk));
    this.index = new IndexReader(state, control.wiring, this.queue);
  }

  async run(): Promise<void> {
    await this.lease.acquire(this.clock.now());
    try {
      await this.poll();
    } finally {
      this.polling = false;
      await this.runner.finish();
    }
    // The poller that took over has not been told of the timers that this one adopted.
    const localDue = this.queue.earliestLocal();
    if (!this.lease.held && localDue < Infinity)
      await notifyPoller(this.state, this.clock, this.control.wiring, localDue);
  }

  private async poll(): Promise<void> {
    const { clock, lease, invocation } = this;
    const stopAt = invocation.deadline - this.control.revision.spec.settings.timeoutMs - DEADLINE_MARGIN_MS;
    let handOverAt = stopAt - HORIZON_MS;
    while (lease.held && clock.now() < stopAt && !invocation.signal.aborted) {
      const gateIsOpen = await this.startDueTimers();
      if (!gateIsOpen) break;
      if (clock.now() >= handOverAt) {
        await this.scheduleSuccessor();
        handOverAt = Infinity;
      }
      const hasWork = await this.waitForWork(Math.min(handOverAt, stopAt));
      // If there is no work, `waitForWork` has already suspended the lease.
      if (!hasWork) return;
    }
    if (lease.held) await lease.suspend();
  }

  /** Lambda cuts off a chain of functions that invoke each other, so the next poller comes from Scheduler. */
  private async scheduleSuccessor(): Promise<void> {
    const { clock, state, control, worker } = this;
    await new WakeupScheduler(clock, state, control.wiring, worker.knownSchedules).scheduleSoon();
  }

  /** Returns false if the gate has shut. */
  private async startDueTimers(): Promise<boolean> {
    await this.index.refresh(this.clock.now(), this.lease.notifiedAt);
    this.retryInterrupted();
    return this.runner.start(this.queue.take(this.clock.now(), this.runner.capacity));
  }

  private retryInterrupted(): void {
    const interrupted = this.runner.takeInterrupted();
    if (interrupted.length === 0 || this.retryCount >= MAX_RETRIES) return;
    this.retryCount++;
    const due = this.clock.now() + POLL_MS * 2 ** this.retryCount;
    for (const pk of interrupted) this.queue.add({ pk, due });
  }

  /** Waits until there is something to do, but not past `limit`. Returns false if there never will be. */
  private async waitForWork(limit: number): Promise<boolean> {
    const { clock, runner, lease } = this;
    if (runner.busy) await this.waitForCallbacks();
    const plannedAt = runner.busy ? clock.now() + POLL_MS : this.nextWorkAt();
    // When timers come close together, one renewal in each POLL_MS serves them all.
    const nextChanceAt = runner.busy ? clock.now() : Math.max(clock.now(), plannedAt);
    if (nextChanceAt >= this.renewedAt + POLL_MS)
      await this.renewLease(plannedAt === Infinity ? undefined : Math.min(plannedAt, limit));
    if (runner.busy || !lease.held) return true;

    // The renewal may have brought a writer's notification, and with it an earlier poll.
    const wakeAt = Math.min(plannedAt, this.nextWorkAt());
    if (wakeAt === Infinity) return false;
    await this.sleepUntil(Math.min(wakeAt, limit));
    return true;
  }

  /** Most callbacks end within moments, and the timers that they create may change the time to wake. */
  private async waitForCallbacks(): Promise<void> {
    const untilWork = Math.max(MIN_WAIT_MS, this.nextWorkAt() - this.clock.now());
    await Promise.race([this.runner.finish(), this.clock.sleep(Math.min(untilWork, POLL_MS))]);
  }

  private async sleepUntil(wakeAt: number): Promise<void> {
    const { clock } = this;
    const duration = wakeAt - clock.now();
    await clock.idle(Math.max(0, duration));
    // A writer may have counted on this poller while it slept, and only a renewal brings that news. After a
    // short sleep, the next regular renewal is soon enough.
    const wokeEarly = clock.now() < wakeAt;
    if (duration >= POLL_MS || wokeEarly) await this.renewLease(clock.now());
  }

  /** `awakeAt` is undefined if the poller has nothing to wake for. */
  private renewLease(awakeAt: number | undefined): Promise<void> {
    this.renewedAt = this.clock.now();
    return awakeAt === undefined ? this.lease.suspend() : this.lease.renew(awakeAt);
  }

  /** When the poller must next start a timer or read the index. Infinity if never. */
  private nextWorkAt(): number {
    if (this.runner.hasInterrupted) return this.clock.now();
    const pollAt = this.index.nextPollAt(this.lease.notifiedAt);
    if (this.runner.capacity <= 0) return pollAt;
    return Math.min(pollAt, this.queue.earliestFree(), this.index.nextRereadAt());
  }

  /** Queues a near timer that one of this poller's own callbacks has created, which saves a notification. */
  private adopt({ pk, due }: Upcoming): boolean {
    if (!this.polling) return false;
    this.queue.add({ pk, due, localOnly: true });
    return true;
  }
}
