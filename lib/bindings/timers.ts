import { Buffer } from 'node:buffer';
import type { Timer } from '../calls/trigger.ts';
import { messageOf } from '../errors.ts';
import { digest } from '../items/content.ts';
import { stringify } from '../items/json.ts';

const MAX_REFERENCE_BYTES = 8 * 1024;
const LAST_DATE = Date.UTC(9999, 11, 31);

/** Checks the timer arguments of one call, for both faces. `fail` makes the face's own kind of error. */
export class TimerArguments {
  private generated = 0;

  constructor(
    private readonly eventId: string,
    private readonly maxContextBytes: number,
    private readonly fail: (message: string) => Error,
  ) {}

  timer(callback: string, date: unknown, reference: unknown, context: unknown): Timer {
    const due = date instanceof Date ? date.getTime() : NaN;
    if (Number.isNaN(due)) throw this.fail('createTimer: the date must be a valid Date.');
    if (due > LAST_DATE) throw this.fail('createTimer: the date must be before the year 10000.');
    return {
      callback,
      // The same on every delivery of the event, so that a repeat replaces its timers instead of adding more.
      reference:
        reference === null || reference === undefined
          ? digest(`${this.eventId} ${this.generated++}`)
          : this.reference('createTimer', reference),
      due: Math.max(0, due),
      context: this.context(context),
    };
  }

  reference(caller: string, reference: unknown): string {
    if (typeof reference !== 'string') throw this.fail(`${caller}: the reference must be a string.`);
    if (Buffer.byteLength(reference) > MAX_REFERENCE_BYTES)
      throw this.fail(`${caller}: the reference is longer than ${MAX_REFERENCE_BYTES} bytes.`);
    return reference;
  }

  private context(context: unknown): string | undefined {
    if (context === undefined) return undefined;
    let json: string;
    try {
      json = stringify(context);
    } catch (error) {
      throw this.fail(`createTimer: the context must be JSON. ${messageOf(error)}`);
    }
    if (json === 'undefined')
      throw this.fail(`createTimer: the context must be JSON, not a ${typeof context}.`);
    const bytes = Buffer.byteLength(json);
    if (bytes <= this.maxContextBytes) return json;
    throw this.fail(
      `createTimer: the context is too large, at ${bytes} bytes where ${this.maxContextBytes} are allowed. Raise timerContextSize, or pass a key.`,
    );
  }
}
