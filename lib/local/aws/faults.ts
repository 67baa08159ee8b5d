import { hash } from 'node:crypto';

/** How hostile the local AWS is. Rates are from 0 to 1, and touch only the function's own requests. */
export interface Faults {
  /** Requests that are throttled, or answered with a 500. */
  readonly throttling?: number;
  /** Batch requests that come back with part of their work unprocessed. */
  readonly unprocessed?: number;
  /** Requests that take effect, but whose answer is lost. */
  readonly lostResponses?: number;
  /** Requests at which the worker is killed, just before or just after they take effect. */
  readonly kills?: number;
  /** Stream batches that are delivered again although they succeeded. */
  readonly redelivery?: number;
  /** Stream batches after which their shard splits in two. */
  readonly splits?: number;
  /** Wake-ups of the timer Lambda, from Scheduler or direct, that never arrive, and that arrive twice. */
  readonly droppedWakeUps?: number;
  readonly duplicateWakeUps?: number;
  /** How far global indexes, moved Lambda aliases and TTL deletes lag, in milliseconds. */
  readonly indexLag?: number;
  readonly aliasLag?: number;
  readonly ttlLag?: number;
  /** Tables that answer the function with nothing but errors. */
  readonly outages?: readonly string[];
}

type Rate = Exclude<keyof Faults, 'indexLag' | 'aliasLag' | 'ttlLag' | 'outages'>;

/** Decides, from a seed, where the faults fall. */
export class Chance {
  faults: Faults = {};
  /** How often anything has gone wrong, by chance or not. */
  troubles = 0;
  private draws = 0;

  constructor(
    private readonly seed: number,
    private readonly onTrouble: () => void,
  ) {}

  /** From 0 up to 1. */
  random(): number {
    return hash('sha1', `${this.seed} ${this.draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
  }

  strikes(fault: Rate): boolean {
    const rate = this.faults[fault] ?? 0;
    return rate > 0 && this.random() < rate && this.trouble();
  }

  trouble(): true {
    this.troubles++;
    this.onTrouble();
    return true;
  }
}
