import { deferred, type Deferred } from '../../core/deferred.ts';

/**
 * A `soon` event ends a wait that is part of work under way, such as a drain, so `settle()` jumps to it.
 * A `later` event happens only when its time has come, by itself or through `advance()`.
 */
export type Urgency = 'soon' | 'later';

interface ScheduledEvent {
  readonly at: number;
  readonly fire: () => void;
}

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * The virtual clock, with the events that are scheduled on it. It flows with real time, and can also jump
 * forward. A jump in the middle of a request would look like a very slow request, so the timeline counts
 * the work in progress, and whoever wants to jump first waits until nothing is busy.
 */
export class Timeline {
  /** Holds `skewMs` in shared memory, so that other threads can follow this clock. */
  readonly skew = new Float64Array(new SharedArrayBuffer(Float64Array.BYTES_PER_ELEMENT));
  /** Sorted with the latest first, so that the next event is taken from the end. */
  private readonly events: ScheduledEvent[] = [];
  private readonly soon = new Set<ScheduledEvent>();
  private timeout?: NodeJS.Timeout;
  private busyCount = 0;
  private quiet?: Deferred<void>;
  private stopped = false;

  /** How far this clock is ahead of the system's. */
  get skewMs(): number {
    return this.skew[0]!;
  }

  set skewMs(ms: number) {
    this.skew[0] = ms;
  }

  get isBusy(): boolean {
    return this.busyCount > 0 && !this.stopped;
  }

  now(): number {
    return Date.now() + this.skewMs;
  }

  /** Calls `fire` at `time`, unless the returned function is called first. */
  at(time: number, fire: () => void, urgency: Urgency = 'later'): () => void {
    const event = { at: time, fire };
    this.events.splice(this.countAfter(time), 0, event);
    if (urgency === 'soon') this.soon.add(event);
    this.resetTimeout();
    return () => this.cancel(event);
  }

  /** The time of the next event, or of the next `soon` one. It is Infinity if there is none. */
  next(urgency?: 'soon'): number {
    if (urgency) return Math.min(...Array.from(this.soon, ({ at }) => at));
    return this.events.at(-1)?.at ?? Infinity;
  }

  /** Moves the clock forward if `time` is ahead of it, and fires the events that are then due. */
  jumpTo(time: number): void {
    this.skewMs += Math.max(0, Math.ceil(time - this.now()));
    this.fireDueEvents();
  }

  fireDueEvents(): void {
    const due = this.events.splice(this.countAfter(this.now()));
    for (const event of due.reverse()) {
      this.soon.delete(event);
      event.fire();
    }
    this.resetTimeout();
  }

  /** Keeps the timeline busy until the returned function is called. Calling that again does nothing. */
  hold(): () => void {
    let held = true;
    this.busyCount++;
    return () => {
      if (!held) return;
      held = false;
      this.busyCount--;
      if (this.busyCount === 0) this.announceQuiet();
    };
  }

  /** Keeps the timeline busy while `job` runs. */
  async during<T>(job: () => Promise<T>): Promise<T> {
    const release = this.hold();
    // The hold lasts one more turn of the event loop. Whoever awaits this job can then start the next one
    // before the gap between the two is mistaken for the end of all work.
    return job().finally(() => setImmediate(release));
  }

  async untilQuiet(): Promise<void> {
    while (this.isBusy) {
      this.quiet ??= deferred();
      await this.quiet.promise;
    }
  }

  /** Drops every event, present and future, and releases those who wait for quiet. */
  stop(): void {
    this.stopped = true;
    this.resetTimeout();
    this.announceQuiet();
  }

  private cancel(event: ScheduledEvent): void {
    const index = this.events.indexOf(event, this.countAfter(event.at));
    if (index >= 0) this.events.splice(index, 1);
    this.soon.delete(event);
  }

  /** Counts, by binary search, the events that are later than `time`. They are the first in the list. */
  private countAfter(time: number): number {
    let low = 0;
    let high = this.events.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.events[middle]!.at > time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private announceQuiet(): void {
    this.quiet?.resolve();
    this.quiet = undefined;
  }

  /** Sets the one real timeout, which fires the next event if no jump gets there first. */
  private resetTimeout(): void {
    clearTimeout(this.timeout);
    if (this.stopped) {
      this.events.length = 0;
      this.soon.clear();
    }
    if (this.events.length === 0) return;
    const wait = Math.max(0, this.next() - this.now());
    this.timeout = setTimeout(() => this.fireDueEvents(), Math.min(wait, LONGEST_TIMEOUT_MS)).unref();
  }
}
