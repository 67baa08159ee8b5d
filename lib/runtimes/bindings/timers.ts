import { Buffer } from 'node:buffer';
import { messageOf } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { stringify } from '../../core/items/json.ts';
import type { Timer } from '../../core/trigger.ts';
import { ask, type Steps } from './steps.ts';

const MAX_REFERENCE_BYTES = 8 * 1024;
const LAST_DATE = Date.UTC(9999, 11, 31);

/** `createTimer` and `cancelTimer` in one call, for both runtimes. */
export class CallTimers {
  private generatedReferences = 0;

  /** `Misuse` is the kind of error that the runtime throws for a bad argument. */
  constructor(
    private readonly eventId: string,
    private readonly maxContextBytes: number,
    private readonly Misuse: new (message: string) => Error,
  ) {}

  /** Checks the arguments of `createTimer`. All that is left is to pass the result to the operation. */
  newTimer(callback: string, date: unknown, reference: unknown, context: unknown): Timer {
    const due = this.checkedDue(date);
    return {
      callback,
      reference: this.checkedReference('createTimer', reference ?? this.generateReference()),
      due,
      context: this.contextJson(context),
    };
  }

  /** Cancels a timer, and says whether it was pending. */
  cancel(callback: string, reference: unknown): Steps<boolean> {
    return cancelIfPending(callback, this.checkedReference('cancelTimer', reference));
  }

  /** Every delivery of the event generates the same references, so a repeat replaces its timers and adds none. */
  private generateReference(): string {
    return digest(`${this.eventId} ${this.generatedReferences++}`);
  }

  private checkedDue(date: unknown): number {
    const due = Math.max(0, date instanceof Date ? date.getTime() : NaN);
    if (Number.isNaN(due)) throw new this.Misuse('createTimer: the date must be a valid Date.');
    if (due > LAST_DATE) throw new this.Misuse('createTimer: the date must be before the year 10000.');
    return due;
  }

  private checkedReference(caller: string, reference: unknown): string {
    if (typeof reference !== 'string') throw new this.Misuse(`${caller}: the reference must be a string.`);
    if (Buffer.byteLength(reference) > MAX_REFERENCE_BYTES)
      throw new this.Misuse(`${caller}: the reference is longer than ${MAX_REFERENCE_BYTES} bytes.`);
    return reference;
  }

  private contextJson(context: unknown): string | undefined {
    if (context === undefined) return undefined;
    let json: string;
    try {
      json = stringify(context);
    } catch (error) {
      throw new this.Misuse(`createTimer: the context must be JSON. ${messageOf(error)}`);
    }
    if (json === 'undefined')
      throw new this.Misuse(`createTimer: the context must be JSON, not a ${typeof context}.`);
    const bytes = Buffer.byteLength(json);
    if (bytes <= this.maxContextBytes) return json;
    throw new this.Misuse(
      `createTimer: the context is too large, at ${bytes} bytes where ${this.maxContextBytes} are allowed. Raise timerContextSize, or pass a key.`,
    );
  }
}

function* cancelIfPending(callback: string, reference: string): Steps<boolean> {
  const pending = yield* ask('hasTimer', callback, reference);
  if (pending) yield* ask('cancelTimer', callback, reference);
  return pending;
}
