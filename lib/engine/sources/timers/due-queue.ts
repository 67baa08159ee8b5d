import { shardOf, SHARDS, type Upcoming } from '../../state/timer-rows.ts';

interface Entry extends Upcoming {
  /** A callback left it with this watcher, and told no one else. */
  readonly localOnly?: boolean;
}

/** The timers that a watcher knows to be due soon. One may stand twice: a lagging index has its old time. */
export class DueQueue {
  /** Each is in order of due time. */
  private readonly shards: Entry[][] = SHARDS.map(() => []);

  /** `isFree` says whether a timer could start now. */
  constructor(private readonly isFree: (pk: string) => boolean) {}

  add(entry: Entry): void {
    const shard = this.shards[shardOf(entry.pk)]!;
    shard.splice(shard.findLastIndex(({ due }) => due <= entry.due) + 1, 0, entry);
  }

  /** Takes the index's word for a shard. */
  replace(shard: number, timers: readonly Upcoming[]): void {
    this.shards[shard] = [...this.shards[shard]!.filter(({ localOnly }) => localOnly), ...timers].sort(byDue);
  }

  /** Removes and gives the earliest timers that are due, at most `count`. */
  take(now: number, count: number): string[] {
    const due = this.shards.flatMap((shard) => {
      const end = shard.findIndex((entry) => entry.due > now);
      return shard.slice(0, end < 0 ? undefined : end).filter(({ pk }) => this.isFree(pk));
    });
    const taken = due.sort(byDue).slice(0, count);
    for (const entry of taken) {
      const shard = this.shards[shardOf(entry.pk)]!;
      shard.splice(shard.indexOf(entry), 1);
    }
    return [...new Set(taken.map(({ pk }) => pk))];
  }

  /** Infinity if there is none. */
  earliest(which: (entry: Entry) => unknown = ({ pk }) => this.isFree(pk)): number {
    return Math.min(...this.shards.map((shard) => shard.find(which)?.due ?? Infinity));
  }
}

function byDue(a: Upcoming, b: Upcoming): number {
  return a.due - b.due;
}
