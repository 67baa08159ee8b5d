import { hashToFraction } from '../faults.ts';
import type { StreamEntry } from '../stream.ts';

export const MAX_SHARDS = 16;

/** Lambda's limit on the size of an event. */
const MAX_BATCH_BYTES = 6_000_000;

/** How many checkpoints a shard can fall back by. */
const MAX_FALLBACK = 5;

/** One shard's records that have not been acknowledged, and the state of their delivery. */
export class Shard {
  entries: StreamEntry[] = [];
  isDelivering = false;
  /** How many deliveries in a row have acknowledged nothing. */
  failedDeliveries = 0;
  /** Set while the next delivery is scheduled. */
  cancelPoll?: () => void;
  /** The records between each of the latest checkpoints and the next, oldest first. */
  private acknowledged: StreamEntry[][] = [];
  /** How many of the first entries were acknowledged once, and are back because of a fallback. */
  private repeats = 0;

  constructor(
    /** The shard takes the items whose hash lies from here up to the next open shard's `hashFrom`. */
    readonly hashFrom: number,
    readonly parent?: Shard,
  ) {}

  /** A shard waits until its ancestors are empty, which keeps each item's records in order across a split. */
  get isBlocked(): boolean {
    return this.parent !== undefined && (this.parent.entries.length > 0 || this.parent.isBlocked);
  }

  get earlierCheckpoints(): number {
    return this.acknowledged.length;
  }

  /** Moves the checkpoint past the first `count` records. */
  acknowledge(count: number): void {
    if (count === 0) return;
    this.acknowledged.push(this.entries.splice(0, count));
    if (this.acknowledged.length > MAX_FALLBACK) this.acknowledged.shift();
    this.repeats = Math.max(0, this.repeats - count);
  }

  /** Goes back by one checkpoint or more, so that all the records since then are delivered again. */
  fallBack(checkpoints: number): void {
    const again = this.acknowledged.splice(-checkpoints).flat();
    this.entries = [...again, ...this.entries];
    this.repeats += again.length;
  }

  forgetCheckpoints(): void {
    this.acknowledged = [];
  }

  /** Drops the records that were written up to `time`, and returns how many of them were never acknowledged. */
  trim(time: number): number {
    const firstKept = this.entries.findIndex((entry) => entry.time > time);
    const count = firstKept < 0 ? this.entries.length : firstKept;
    this.entries.splice(0, count);
    const lost = Math.max(0, count - this.repeats);
    this.repeats = Math.max(0, this.repeats - count);
    return lost;
  }

  /** The oldest records that fit into one event. The first is included whatever its size. */
  nextBatch(batchSize: number): StreamEntry[] {
    const batch: StreamEntry[] = [];
    let bytes = 0;
    for (const entry of this.entries.slice(0, batchSize)) {
      bytes += entry.json.length;
      if (bytes > MAX_BATCH_BYTES && batch.length > 0) break;
      batch.push(entry);
    }
    return batch;
  }
}

/** The shards of a stream. A split closes a shard: it takes no new records, but still delivers those it has. */
export class Shards implements Iterable<Shard> {
  /** The shards that take new records, in the order of their hash ranges. */
  private readonly open: Shard[];
  private readonly all: Set<Shard>;

  constructor(count: number) {
    this.open = Array.from({ length: count }, (_, index) => new Shard(index / count));
    this.all = new Set(this.open);
  }

  [Symbol.iterator](): Iterator<Shard> {
    return this.all.values();
  }

  /** The open shard that takes an item's records. */
  shardFor(id: string): Shard {
    const hash = this.open.length > 1 ? hashToFraction(id) : 0;
    // The first range starts at 0, so there is always a match.
    return this.open.findLast(({ hashFrom }) => hashFrom <= hash)!;
  }

  /** Closes an open shard, and gives each half of its range to a new child. */
  split(shard: Shard): void {
    const index = this.open.indexOf(shard);
    if (index < 0 || this.open.length >= MAX_SHARDS) return;
    const hashTo = this.open[index + 1]?.hashFrom ?? 1;
    const middle = (shard.hashFrom + hashTo) / 2;
    const children = [new Shard(shard.hashFrom, shard), new Shard(middle, shard)];
    this.open.splice(index, 1, ...children);
    for (const child of children) this.all.add(child);
  }

  /** Forgets an empty shard if it is closed. Returns the children that were waiting for it. */
  retire(shard: Shard): Shard[] {
    if (this.open.includes(shard) || !this.all.has(shard)) return [];
    this.all.delete(shard);
    return [...this.all].filter(({ parent }) => parent === shard);
  }
}
