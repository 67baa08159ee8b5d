import type { DynamoDBBatchResponse } from 'aws-lambda';
import { HOUR, MINUTE, SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import type { UserError } from '../../core/errors.ts';
import type { Chance } from './faults.ts';
import type { LocalLambda } from './lambda.ts';
import { LoopDetector } from './mapping/loop-detector.ts';
import { Shards, type Shard } from './mapping/shards.ts';
import { RETENTION_MS, type Stream, type StreamEntry } from './stream.ts';
import type { Timeline, Urgency } from './timeline.ts';

export { MAX_SHARDS } from './mapping/shards.ts';

/** How long a new record waits for others to join its batch. */
const FIRST_POLL_MS = 20;
const PROMPT_RETRY_MS = 6 * SECOND;
const MAX_PROMPT_RETRIES = 12;
const MAX_BACKOFF_MS = 30 * MINUTE;

/**
 * A record that is still waiting in the last four hours of the stream's retention is about to be lost. That
 * counts as a fault, so that recurring schedules run and the function can do whatever it does to save it.
 */
const AT_RISK_AGE_MS = RETENTION_MS - 4 * HOUR;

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
  /** A count that grows whenever an item is written or anything goes wrong. */
  readonly writesAndFaults: () => number;
  /** Called when the Lambda has acknowledged records. */
  readonly onProgress: () => void;
}

/** The stand-in for an event source mapping with TRIM_HORIZON, unlimited retries and ReportBatchItemFailures. */
export class Mapping {
  enabled = true;
  /** How many records left the stream before they were acknowledged. */
  trimmed = 0;
  /** Set when delivery has halted on what looks like an endless write loop. */
  loop?: UserError;
  /** Stops taking records from the stream. */
  readonly detach: () => void;
  private readonly shards: Shards;
  private readonly loopDetector: LoopDetector;

  constructor(
    private readonly options: MappingOptions,
    private readonly services: MappingServices,
  ) {
    this.shards = new Shards(options.shards ?? 1);
    this.loopDetector = new LoopDetector(options.stream.tableName);
    this.detach = options.stream.read((entry) => this.accept(entry));
  }

  get stream(): Stream {
    return this.options.stream;
  }

  /** How many records have not been acknowledged yet. */
  get backlog(): number {
    return [...this.shards].reduce((sum, { entries }) => sum + entries.length, 0);
  }

  /** Delivers every waiting batch now, however often it has failed. */
  poke(): void {
    for (const shard of this.shards) {
      shard.failedDeliveries = 0;
      void this.deliver(shard);
    }
  }

  /** Delivers now the batches that are waiting for their first poll. Those that have failed wait on. */
  flush(): void {
    for (const shard of this.shards) {
      if (shard.failedDeliveries === 0) void this.deliver(shard);
    }
  }

  /** Treats the records that an endless loop left behind as outside writes, so that new code can handle them. */
  forgiveLoop(): void {
    if (!this.loop) return;
    for (const shard of this.shards) {
      shard.entries = shard.entries.map((entry) => ({ ...entry, generation: 0 }));
      shard.forgetCheckpoints();
    }
    this.loop = undefined;
    this.loopDetector.reset();
  }

  private accept(entry: StreamEntry): void {
    const shard = this.shards.shardFor(entry.id);
    shard.entries.push(entry);
    this.loopDetector.observe(entry);
    if (!shard.isDelivering && !shard.cancelPoll) this.schedulePoll(shard, FIRST_POLL_MS, 'later');
  }

  private schedulePoll(shard: Shard, delayMs: number, urgency: Urgency): void {
    const { timeline } = this.services;
    shard.cancelPoll = timeline.at(timeline.now() + delayMs, () => void this.deliver(shard), urgency);
  }

  /** Delivers the shard's next batch, if it has one and may deliver it. */
  private async deliver(shard: Shard): Promise<void> {
    const { timeline, chance } = this.services;
    shard.cancelPoll?.();
    shard.cancelPoll = undefined;
    if (shard.isDelivering || !this.enabled || this.loop || shard.isBlocked) return;

    this.trimmed += shard.trim(timeline.now() - RETENTION_MS);
    const batch = this.nextBatch(shard);
    const [oldest] = batch;
    if (!oldest) {
      for (const child of this.shards.retire(shard)) void this.deliver(child);
      return;
    }
    this.loop = this.loopDetector.findLoop(batch);
    if (this.loop) return;
    if (timeline.now() - oldest.time >= AT_RISK_AGE_MS) chance.noteFault();
    await timeline.during(() => this.deliverBatch(shard, batch));
  }

  /** A first delivery can be cut too. Otherwise the retry of a full batch could never be the longer one. */
  private nextBatch(shard: Shard): StreamEntry[] {
    const { chance } = this.services;
    const batch = shard.nextBatch(this.options.batchSize);
    if (batch.length < 2 || !chance.happens('rebatching')) return batch;
    return batch.slice(0, 1 + chance.below(batch.length - 1));
  }

  private async deliverBatch(shard: Shard, batch: readonly StreamEntry[]): Promise<void> {
    const { chance, writesAndFaults, onProgress } = this.services;
    const countBefore = writesAndFaults();
    shard.isDelivering = true;
    const acknowledged = await this.invoke(batch);
    shard.isDelivering = false;
    if (!chance.strikes('redelivery')) shard.acknowledge(acknowledged);
    // A shard's children wait while it has records, so falling back at this point keeps each item's order.
    if (shard.earlierCheckpoints > 0 && chance.strikes('checkpointFallback'))
      shard.fallBack(1 + chance.below(shard.earlierCheckpoints));
    if (chance.strikes('splits')) this.shards.split(shard);

    if (acknowledged > 0) {
      shard.failedDeliveries = 0;
      onProgress();
      void this.deliver(shard);
    } else {
      shard.failedDeliveries++;
      this.scheduleRetry(shard, writesAndFaults() > countBefore);
    }
  }

  /**
   * If something was written or went wrong during a failed delivery, the next may well end differently, so it
   * comes promptly and `settle()` waits for it. If nothing happened, the Lambda is refusing its records, as it
   * does while a function is paused. Then, or after many prompt retries, the shard backs off.
   */
  private scheduleRetry(shard: Shard, somethingHappened: boolean): void {
    if (somethingHappened && shard.failedDeliveries <= MAX_PROMPT_RETRIES) {
      this.schedulePoll(shard, PROMPT_RETRY_MS, 'soon');
    } else {
      this.schedulePoll(shard, Math.min(SECOND * 2 ** shard.failedDeliveries, MAX_BACKOFF_MS), 'later');
    }
  }

  /** Invokes the Lambda, and returns how many records at the start of the batch it has acknowledged. */
  private async invoke(batch: readonly StreamEntry[]): Promise<number> {
    const event: unknown = JSON.parse(`{"Records":[${batch.map(({ json }) => json).join()}]}`);
    const generation = batch.reduce((highest, entry) => Math.max(highest, entry.generation), 0);
    const response = await this.services.lambda.invoke(this.options.lambda, event, generation).catch(ignore);
    if (!response) return 0;

    const failedPositions = (response as DynamoDBBatchResponse).batchItemFailures.map(({ itemIdentifier }) =>
      batch.findIndex(({ sequence }) => sequence === itemIdentifier),
    );
    // As on AWS, a failure that names no record of the batch fails the whole batch.
    if (failedPositions.includes(-1)) return 0;
    return Math.min(batch.length, ...failedPositions);
  }
}
