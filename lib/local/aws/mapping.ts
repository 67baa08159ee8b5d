import type { DynamoDBBatchResponse } from 'aws-lambda';
import { hash } from 'node:crypto';
import { MINUTE, SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import { PARK_AFTER_MS } from '../../engine/sources/stream/parking.ts';
import type { Chance } from './faults.ts';
import type { LocalLambda } from './lambda.ts';
import { RETENTION_MS, type StreamEntry, type Stream } from './stream.ts';
import type { Timeline } from './timeline.ts';

const POLL_MS = 20;
const MAX_BATCH_BYTES = 6_000_000;
export const MAX_SHARDS = 16;
/** After this many tries in a row that achieve nothing, a batch is no longer something that can be handled now. */
const MAX_EAGER_TRIES = 12;
/** Writes that each follow from the last, or follow at all, beyond which they are taken for an endless loop. */
const MAX_GENERATION = 300;
const MAX_DESCENDANTS = 100_000;

export interface MappingOptions {
  readonly stream: Stream;
  readonly lambda: string;
  readonly batchSize: number;
  readonly shards?: number;
}

export interface MappingServices {
  readonly timeline: Timeline;
  readonly chance: Chance;
  readonly lambda: LocalLambda;
  /** Grows when anything is written or goes wrong. */
  readonly events: () => number;
  readonly onProgress: () => void;
}

interface Shard {
  /** It takes the keys whose hash is from here up to the next shard's. */
  readonly from: number;
  readonly entries: StreamEntry[];
  /** It waits until this one is empty. */
  readonly parent?: Shard;
  delivering?: boolean;
  fruitless: number;
  cancelPoll?: () => void;
}

/** An event source mapping: TRIM_HORIZON, unlimited retries, and ReportBatchItemFailures. */
export class Mapping {
  enabled = true;
  /** Records that outlived the stream before they were acknowledged. */
  trimmed = 0;
  /** Set when delivery has halted on what looks like an endless loop. */
  loop?: UserError;
  readonly detach: () => void;
  private readonly open: Shard[];
  private readonly all = new Set<Shard>();
  private descendants = 0;

  constructor(
    private readonly options: MappingOptions,
    private readonly around: MappingServices,
  ) {
    const { shards = 1, stream } = options;
    this.open = Array.from({ length: shards }, (_, index) => this.shard(index / shards));
    this.detach = stream.read((entry) => this.accept(entry));
  }

  get stream(): Stream {
    return this.options.stream;
  }

  get backlog(): number {
    return [...this.all].reduce((sum, { entries }) => sum + entries.length, 0);
  }

  /** Tries every waiting batch now, however often it has failed. */
  poke(): void {
    for (const shard of this.all) {
      shard.fruitless = 0;
      void this.deliver(shard);
    }
  }

  /** Lets new code try what an endless loop left behind. */
  forgiveLoop(): void {
    if (!this.loop) return;
    for (const { entries } of this.all)
      entries.forEach((entry, index) => (entries[index] = { ...entry, generation: 0 }));
    [this.loop, this.descendants] = [undefined, 0];
  }

  /** Starts the batches that are only waiting for their first poll. */
  flush(): void {
    for (const shard of this.all) if (shard.fruitless === 0) void this.deliver(shard);
  }

  private shard(from: number, parent?: Shard): Shard {
    const shard = { from, entries: [], parent, fruitless: 0 };
    this.all.add(shard);
    return shard;
  }

  private accept(entry: StreamEntry): void {
    const position = this.open.length > 1 ? hash('sha1', entry.id, 'buffer').readUInt32BE() / 2 ** 32 : 0;
    const shard = this.open.findLast(({ from }) => from <= position)!;
    shard.entries.push(entry);
    this.descendants = entry.generation === 0 ? 0 : this.descendants + Number(entry.generation > 2);
    if (!shard.delivering && !shard.cancelPoll) this.pollIn(shard, POLL_MS, 'later');
  }

  private pollIn(shard: Shard, ms: number, urgency: 'soon' | 'later'): void {
    const { timeline } = this.around;
    shard.cancelPoll = timeline.at(timeline.now() + ms, () => void this.deliver(shard), urgency);
  }

  private async deliver(shard: Shard): Promise<void> {
    shard.cancelPoll?.();
    shard.cancelPoll = undefined;
    if (shard.delivering || !this.enabled || this.loop || isBlocked(shard)) return;
    const batch = this.nextBatch(shard);
    if (batch.length === 0) return this.retire(shard);
    const { timeline, chance, events } = this.around;
    // The sweep must run for a function that is parking its records.
    if (timeline.now() - batch[0]!.time >= PARK_AFTER_MS) chance.noteFault();
    shard.delivering = true;
    await timeline.during(async () => {
      const before = events();
      const done = await this.invoke(batch);
      if (!chance.strikes('redelivery')) shard.entries.splice(0, done);
      shard.fruitless = done > 0 ? 0 : shard.fruitless + 1;
      shard.delivering = false;
      if (chance.strikes('splits')) this.split(shard);
      if (done > 0) this.around.onProgress();
      if (done > 0) void this.deliver(shard);
      // If nothing was written and nothing went wrong, the gate is shut, and only an operation will change that.
      else if (events() > before && shard.fruitless <= MAX_EAGER_TRIES)
        this.pollIn(shard, 6 * SECOND, 'soon');
      else this.pollIn(shard, Math.min(30 * MINUTE, SECOND * 2 ** shard.fruitless), 'later');
    });
  }

  private nextBatch({ entries }: Shard): StreamEntry[] {
    const kept = entries.findIndex(({ time }) => time > this.around.timeline.now() - RETENTION_MS);
    this.trimmed += entries.splice(0, kept < 0 ? Infinity : kept).length;
    let bytes = 0;
    const batch = entries
      .slice(0, this.options.batchSize)
      .filter(({ json }, index) => (bytes += json.length) <= MAX_BATCH_BYTES || index === 0);
    const runaway = batch.find(
      ({ generation }) => generation > (this.descendants > MAX_DESCENDANTS ? 2 : MAX_GENERATION),
    );
    if (!runaway) return batch;
    const table = /table\/([^/]+)/.exec(this.options.stream.arn)![1]!;
    this.loop = new UserError(
      `Endless write loop: handling changes keeps causing more, ${runaway.generation} deep so far, the last to ${JSON.stringify(runaway.id)} in the table ${table}. A write with self_recursion needs a condition that ends it.`,
    );
    return [];
  }

  /** How many records at the start of the batch are acknowledged. */
  private async invoke(batch: StreamEntry[]): Promise<number> {
    const event: unknown = JSON.parse(`{"Records":[${batch.map(({ json }) => json).join()}]}`);
    const generation = batch.reduce((deepest, entry) => Math.max(deepest, entry.generation), 0);
    const response = (await this.around.lambda
      .invoke(this.options.lambda, event, generation)
      .catch(() => undefined)) as DynamoDBBatchResponse | undefined;
    const failed = response?.batchItemFailures.map(({ itemIdentifier }) =>
      batch.findIndex(({ sequence }) => sequence === itemIdentifier),
    );
    return failed ? Math.max(0, Math.min(batch.length, ...failed)) : 0;
  }

  private split(shard: Shard): void {
    const index = this.open.indexOf(shard);
    if (index < 0 || this.open.length >= MAX_SHARDS) return;
    const middle = (shard.from + (this.open[index + 1]?.from ?? 1)) / 2;
    this.open.splice(index, 1, this.shard(shard.from, shard), this.shard(middle, shard));
  }

  private retire(shard: Shard): void {
    if (this.loop || this.open.includes(shard) || !this.all.delete(shard)) return;
    for (const child of this.all) if (child.parent === shard) void this.deliver(child);
  }
}

function isBlocked({ parent }: Shard): boolean {
  return parent !== undefined && (parent.entries.length > 0 || isBlocked(parent));
}
