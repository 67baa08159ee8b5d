import { hash } from 'node:crypto';
import { UserError } from '../../core/errors.ts';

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

const RATES = [
  'throttling',
  'unprocessed',
  'lostResponses',
  'kills',
  'redelivery',
  'splits',
  'droppedWakeUps',
  'duplicateWakeUps',
] as const;
const LAGS = ['indexLag', 'aliasLag', 'ttlLag'];
type Rate = (typeof RATES)[number];

/** A misspelt fault would make a test pass for want of trouble. */
export function checkFaults({ outages: _outages, ...amounts }: Faults): void {
  const names = [...RATES, ...LAGS, 'outages'];
  for (const [name, amount = 0] of Object.entries(amounts)) {
    if (!names.includes(name))
      throw new UserError(`There is no fault "${name}". The faults are ${names.join(', ')}.`);
    const isLag = LAGS.includes(name);
    if (Number.isFinite(amount) && amount >= 0 && (isLag || amount <= 1)) continue;
    const range = isLag ? 'milliseconds, from 0 up' : 'a number from 0 to 1';
    throw new UserError(`The fault ${name} is ${amount}, and must be ${range}.`);
  }
}

/** Decides, from a seed, where the faults fall. */
export class Chance {
  faults: Faults = {};
  /** How often anything has gone wrong, by chance or not. */
  faultCount = 0;
  private draws = 0;

  constructor(
    private readonly seed: number,
    private readonly onFault: () => void,
  ) {}

  /** From 0 up to 1. */
  random(): number {
    return hash('sha1', `${this.seed} ${this.draws++}`, 'buffer').readUInt32BE() / 2 ** 32;
  }

  strikes(fault: Rate): boolean {
    const rate = this.faults[fault] ?? 0;
    return rate > 0 && this.random() < rate && this.noteFault();
  }

  noteFault(): true {
    this.faultCount++;
    this.onFault();
    return true;
  }
}
