import { shardOf, SHARDS, type Upcoming } from './rows.ts';

interface Entry extends Upcoming {
  /** A callback left it with this watcher, and told no one else. */
  readonly entrusted?: boolean;
}

/** The timers that a watcher knows to be due soon. One may stand twice: a lagging index has its old time. */
export class Agenda {
  private readonly shards: Entry[][] = SHARDS.map(() => []);

  /** `isFree` says whether a timer could start now. */
  constructor(private readonly isFree: (pk: string) => boolean) {}

  add(entry: Entry): void {
    this.shards[shardOf(entry.pk)]!.push(entry);
  }

  /** Takes the index's word for a shard. */
  replace(shard: number, timers: readonly Upcoming[]): void {
    this.shards[shard] = [...this.shards[shard]!.filter(({ entrusted }) => entrusted), ...timers];
  }

  /** Removes and gives the earliest timers that are due, at most `count`. */
  take(now: number, count: number): string[] {
    const due = this.shards.flat().filter((entry) => entry.due <= now && this.isFree(entry.pk));
    const taken = new Set(due.sort((a, b) => a.due - b.due).slice(0, count));
    for (const shard of SHARDS) this.shards[shard] = this.shards[shard]!.filter((entry) => !taken.has(entry));
    return [...new Set(Array.from(taken, ({ pk }) => pk))];
  }

  /** Infinity if there is none. */
  earliest(which: (entry: Entry) => unknown = ({ pk }) => this.isFree(pk)): number {
    return this.shards
      .flat()
      .reduce((earliest, entry) => (entry.due < earliest && which(entry) ? entry.due : earliest), Infinity);
  }
}
