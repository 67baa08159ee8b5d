import { hash } from 'node:crypto';
import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';

/** The faults that the local AWS injects. Rates are from 0 to 1, and affect only the function's own requests. */
export interface Faults {
  /** Requests that are throttled, or answered with a 500. */
  readonly throttling?: number;
  /** Batch requests that come back with part of their work unprocessed. */
  readonly unprocessed?: number;
  /** Requests that take effect, but whose answer is lost. */
  readonly lostResponses?: number;
  /** Transactions that meet another, and plain writes that fail because a transaction has their item. */
  readonly transactionConflict?: number;
  /** Requests at which the worker is killed, just before or just after they take effect. */
  readonly kills?: number;
  /** Stream batches that are delivered again although they succeeded. */
  readonly redelivery?: number;
  /** Stream batches that are cut short anywhere, so that a retry can hold fewer or more records than before. */
  readonly rebatching?: number;
  /** Stream batches after which their shard falls back to one of its last five checkpoints. */
  readonly checkpointFallback?: number;
  /** Stream batches after which their shard splits in two. */
  readonly splits?: number;
  /** Wake-ups of the timer Lambda, from Scheduler or direct, that never arrive. */
  readonly droppedWakeUps?: number;
  /** Wake-ups that arrive twice. */
  readonly duplicateWakeUps?: number;
  /** How far global indexes, moved Lambda aliases and TTL deletes lag, in milliseconds. */
  readonly indexLag?: number;
  readonly aliasLag?: number;
  readonly ttlLag?: number;
  /** Tables that answer the function with nothing but errors. */
  readonly outages?: readonly string[];
}

/** Every fault that passes by itself, at a rate that a short test meets and that still lets work finish. */
const ROUGH: Required<Omit<Faults, 'outages'>> = {
  throttling: 0.08,
  unprocessed: 0.4,
  lostResponses: 0.04,
  transactionConflict: 0.1,
  kills: 0.02,
  redelivery: 0.2,
  rebatching: 0.3,
  checkpointFallback: 0.05,
  splits: 0.1,
  droppedWakeUps: 0.1,
  duplicateWakeUps: 0.2,
  indexLag: 3 * SECOND,
  aliasLag: 20 * SECOND,
  ttlLag: 60 * SECOND,
};

const RATES = [
  'throttling',
  'unprocessed',
  'lostResponses',
  'transactionConflict',
  'kills',
  'redelivery',
  'rebatching',
  'checkpointFallback',
  'splits',
  'droppedWakeUps',
  'duplicateWakeUps',
] as const;
const LAGS = ['indexLag', 'aliasLag', 'ttlLag'];
const FAULT_NAMES = [...RATES, ...LAGS, 'outages'];

type Rate = (typeof RATES)[number];

/** The faults that a user has asked for, by their rates or by the name of the mix. */
export function readFaults(given: Faults | 'rough'): Faults {
  if (given === 'rough') return ROUGH;
  if (typeof given !== 'object' || given === null)
    throw new UserError(`The faults must be 'rough' or an object of rates, not ${JSON.stringify(given)}.`);
  checkFaults(given);
  return given;
}

/** Refuses unknown faults and impossible amounts. A test with a misspelt fault would pass without testing it. */
function checkFaults({ outages: _outages, ...amounts }: Faults): void {
  for (const [name, amount = 0] of Object.entries(amounts)) {
    if (!FAULT_NAMES.includes(name))
      throw new UserError(`There is no fault "${name}". The faults are ${FAULT_NAMES.join(', ')}.`);
    const isLag = LAGS.includes(name);
    const most = isLag ? Infinity : 1;
    if (Number.isFinite(amount) && amount >= 0 && amount <= most) continue;
    const range = isLag ? 'milliseconds, from 0 up' : 'a number from 0 to 1';
    throw new UserError(`The fault ${name} is ${amount}, and must be ${range}.`);
  }
}

/** Decides where the faults fall. The same seed gives the same series of decisions. */
export class Chance {
  faults: Faults = {};
  /** A Lambda that `kills` leaves alone in all its versions, by its ARN without a version. */
  neverKilled?: string;
  /** How often anything has gone wrong, whether it was injected or not. */
  faultCount = 0;
  private draws = 0;

  constructor(
    private readonly seed: number,
    private readonly onFault: () => void,
  ) {}

  /** The next number of the series: at least 0, and less than 1. */
  random(): number {
    return hashToFraction(`${this.seed} ${this.draws++}`);
  }

  /** A whole number that is at least 0, and less than `count`. */
  below(count: number): number {
    return Math.floor(this.random() * count);
  }

  shuffle<T>(entries: readonly T[]): T[] {
    return entries
      .map((entry) => ({ entry, rank: this.random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ entry }) => entry);
  }

  /** Decides whether the fault happens this time, and notes it if so. */
  strikes(fault: Rate): boolean {
    const happens = this.happens(fault);
    if (happens) this.noteFault();
    return happens;
  }

  /** Decides as `strikes` does, for a fault that makes nothing fail or repeat, and so is not noted. */
  happens(fault: Rate): boolean {
    const rate = this.faults[fault] ?? 0;
    return rate > 0 && this.random() < rate;
  }

  /** Tells the other stand-ins that something has gone wrong, so that retries and recurring schedules run. */
  noteFault(): void {
    this.faultCount++;
    this.onFault();
  }
}

/** Spreads texts evenly over the numbers from 0 up to, but not including, 1. */
export function hashToFraction(text: string): number {
  return hash('sha1', text, 'buffer').readUInt32BE() / 2 ** 32;
}
