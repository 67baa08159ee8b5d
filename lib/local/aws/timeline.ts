import { deferred, type Deferred } from '../../core/deferred.ts';

/** `soon` is a wait that is part of work under way, such as a drain, which `settle()` therefore skips over. */
export type Urgency = 'soon' | 'later';

export interface ScheduledEvent {
  readonly at: number;
  readonly fire: () => void;
}

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** The virtual clock, and what is under way on it. It flows with real time, and can jump while nothing is busy. */
export class Timeline {
  /** How far this clock is ahead of the system's. Threads read it too. */
  readonly skew = new Float64Array(new SharedArrayBuffer(8));
  /** Latest first, so that the next is at the end. */
  private readonly events: ScheduledEvent[] = [];
  private readonly soon = new Set<ScheduledEvent>();
  private timeout?: NodeJS.Timeout;
  private busy = 0;
  private quiet?: Deferred<void>;
  private stopped = false;

  now(): number {
    return Date.now() + this.skew[0]!;
  }

  /** Calls `ring` at that time. Gives a function that cancels it. */
  at(at: number, fire: () => void, urgency: Urgency = 'later'): () => void {
    const event = { at, fire };
    this.events.splice(this.countAfter(at), 0, event);
    if (urgency === 'soon') this.soon.add(event);
    this.arm();
    return () => {
      const index = this.events.indexOf(event, this.countAfter(at));
      this.soon.delete(event);
      if (index >= 0) this.events.splice(index, 1);
    };
  }

  /** The time of the next alarm, or of the next that is `soon`. Infinity if there is none. */
  next(urgency?: 'soon'): number {
    return urgency
      ? Math.min(...Array.from(this.soon, ({ at }) => at))
      : (this.events.at(-1)?.at ?? Infinity);
  }

  /** Moves the clock forward, if `time` is ahead of it, and rings what is then due. */
  jumpTo(time: number): void {
    this.skew[0]! += Math.max(0, Math.ceil(time - this.now()));
    for (const event of this.events.splice(this.countAfter(this.now())).reverse()) {
      this.soon.delete(event);
      event.fire();
    }
    this.arm();
  }

  /** Marks something as busy until the function that it gives is called. */
  hold(): () => void {
    let held = true;
    this.busy++;
    return () => {
      if (held && --this.busy === 0) this.tellQuiet();
      held = false;
    };
  }

  /** Runs `job` as something busy. */
  async during<T>(job: () => Promise<T>): Promise<T> {
    const release = this.hold();
    // Whoever waits for the job gets a turn to start the next, before anyone takes the quiet for the end.
    return job().finally(() => setImmediate(release));
  }

  get isBusy(): boolean {
    return this.busy > 0 && !this.stopped;
  }

  async untilQuiet(): Promise<void> {
    while (this.isBusy) await (this.quiet ??= deferred()).promise;
  }

  stop(): void {
    this.stopped = true;
    this.arm();
    this.tellQuiet();
  }

  private countAfter(time: number): number {
    let [low, high] = [0, this.events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.events[middle]!.at > time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private tellQuiet(): void {
    this.quiet?.resolve();
    this.quiet = undefined;
  }

  private arm(): void {
    clearTimeout(this.timeout);
    if (this.stopped) {
      this.events.length = 0;
      this.soon.clear();
    }
    if (this.events.length === 0) return;
    this.timeout = setTimeout(
      () => this.jumpTo(0),
      Math.min(LONGEST_TIMEOUT_MS, Math.max(0, this.next() - this.now())),
    ).unref();
  }
}

/** Something that is busy except while it sleeps: an invocation, or an execution. */
export class Activity {
  private release: () => void;
  private cancel?: () => void;
  /** Ends the sleep early, if there is one. */
  wake?: () => void;

  constructor(private readonly timeline: Timeline) {
    this.release = timeline.hold();
  }

  sleep(ms: number, urgency: Urgency): Promise<void> {
    return new Promise((resolve) => {
      this.wake = () => {
        this.cancel?.();
        this.wake = undefined;
        this.release = this.timeline.hold();
        resolve();
      };
      this.cancel = this.timeline.at(this.timeline.now() + ms, () => this.wake?.(), urgency);
      this.release();
    });
  }

  end(): void {
    this.cancel?.();
    this.wake = undefined;
    setImmediate(this.release);
  }
}
