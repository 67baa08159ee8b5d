import { setTimeout } from 'node:timers/promises';
import { ignore } from '../../core/deferred.ts';
import type { LocalLambda } from './lambda.ts';
import type { Mapping } from './mapping.ts';
import type { Timeline } from './timeline.ts';

/** How often `until` looks again, in real time, while its promise waits for something outside the timeline. */
const POLL_MS = 5;

/** Makes the virtual clock jump over waits, so that nobody sits through them. It jumps only while nothing is busy. */
export class ClockDriver {
  private hasProgressed = false;

  constructor(
    private readonly timeline: Timeline,
    private readonly lambda: LocalLambda,
    private readonly mappings: ReadonlySet<Mapping>,
  ) {}

  /** Notes that a handler may have run: a batch was acknowledged, or an execution has ended. */
  noteProgress(): void {
    this.hasProgressed = true;
  }

  async until<T>(promise: Promise<T>): Promise<T> {
    let isPending = true;
    const result = promise.finally(() => {
      isPending = false;
    });
    result.catch(ignore);
    while (isPending) {
      await Promise.race([this.timeline.untilQuiet(), result]);
      if (!isPending || this.timeline.isBusy) continue;
      if (this.isWorkWaiting()) this.jumpToNextEvent();
      else await Promise.race([result, setTimeout(POLL_MS)]);
    }
    return result;
  }

  async settle(): Promise<void> {
    for (const mapping of this.mappings) mapping.poke();
    await this.finishWork();
  }

  async advance(ms: number): Promise<void> {
    await this.settle();
    const target = this.timeline.now() + ms;
    while (this.timeline.next() <= target) {
      this.jumpToNextEvent();
      await this.finishWork();
    }
    this.timeline.jumpTo(target);
    await this.settle();
  }

  /** Runs until nothing is busy, no event is due, and no work is waiting for a `soon` event. */
  private async finishWork(): Promise<void> {
    const { timeline } = this;
    for (;;) {
      await timeline.untilQuiet();
      this.flushMappings();
      if (timeline.isBusy) continue;

      if (timeline.next() <= timeline.now() || this.isWorkWaiting()) {
        this.jumpToNextEvent();
      } else if (this.hasProgressed) {
        // A handler may have created a timer that is due already, while the timer poller sleeps between polls.
        this.hasProgressed = false;
        this.lambda.wakeAll();
      } else {
        return;
      }
    }
  }

  private flushMappings(): void {
    for (const mapping of this.mappings) {
      if (mapping.loop) throw mapping.loop;
      mapping.flush();
    }
  }

  /** Whether work that is under way, such as a drain, only waits for time to pass. */
  private isWorkWaiting(): boolean {
    return this.timeline.next('soon') < Infinity;
  }

  private jumpToNextEvent(): void {
    this.timeline.jumpTo(this.timeline.next());
  }
}
