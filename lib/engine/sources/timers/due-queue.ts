import { shardOf, SHARDS, type Upcoming } from '../../state/timer-rows.ts';

interface QueuedTimer extends Upcoming {
  /** One of this poller's own callbacks created the timer, and no other poller has been notified of it. */
  readonly localOnly?: boolean;
}

/**
 * The timers that a poller knows to be due soon. An entry is only a hint, and the claim on the row decides.
 * So it does no harm that a timer may be here twice, as when a lagging index still has its old time.
 */
export class DueQueue {
  /** Each shard's timers, in order of due time. */
  private readonly shards: QueuedTimer[][] = SHARDS.map(() => []);

  /** `isFree` says whether a timer could start now. One that is still running stays in the queue. */
  constructor(private readonly isFree: (pk: string) => boolean) {}

  add(timer: QueuedTimer): void {
    const timers = this.timersIn(shardOf(timer.pk));
    const position = timers.findLastIndex(({ due }) => due <= timer.due) + 1;
    timers.splice(position, 0, timer);
  }

  /** Replaces a shard's timers with those from the index. Local ones stay, as the index may not have them yet. */
  replace(shard: number, indexed: readonly Upcoming[]): void {
    const local = this.timersIn(shard).filter(({ localOnly }) => localOnly);
    this.shards[shard] = [...local, ...indexed].sort(byDue);
  }

  /** Removes at most `count` of the timers that are due and free, earliest first, and returns the `pk` of each. */
  take(now: number, count: number): string[] {
    const due = this.shards.flatMap((timers) => dueBy(now, timers)).filter(({ pk }) => this.isFree(pk));
    const taken = due.sort(byDue).slice(0, count);
    for (const timer of taken) {
      const timers = this.timersIn(shardOf(timer.pk));
      timers.splice(timers.indexOf(timer), 1);
    }
    return [...new Set(taken.map(({ pk }) => pk))];
  }

  /** When the first free timer is due, or Infinity. */
  earliestFree(): number {
    return this.earliest(({ pk }) => this.isFree(pk));
  }

  /** When the first local timer is due, or Infinity. */
  earliestLocal(): number {
    return this.earliest(({ localOnly }) => localOnly === true);
  }

  private earliest(matches: (timer: QueuedTimer) => boolean): number {
    return Math.min(...this.shards.map((timers) => timers.find(matches)?.due ?? Infinity));
  }

  private timersIn(shard: number): QueuedTimer[] {
    return this.shards[shard]!;
  }
}

function dueBy(now: number, sorted: QueuedTimer[]): QueuedTimer[] {
  const firstLater = sorted.findIndex(({ due }) => due > now);
  return firstLater < 0 ? sorted : sorted.slice(0, firstLater);
}

function byDue(a: Upcoming, b: Upcoming): number {
  return a.due - b.due;
}
