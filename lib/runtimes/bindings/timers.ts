import { Buffer } from 'node:buffer';
import { messageOf } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { stringify } from '../../core/items/json.ts';
import { timerPk, timerRow } from '../../engine/state/timer-rows.ts';

const MAX_REFERENCE_BYTES = 8 * 1024;
const LAST_DATE = Date.UTC(9999, 11, 31);

/** The arguments of the operation `createTimer`, and the reference that the handler gets back. */
export interface NewTimer {
  readonly reference: string;
  readonly pk: string;
  readonly due: number;
  readonly json: string;
}

/** Checks the timer arguments of one call, for both faces. `Fault` is the face's own kind of error. */
export class TimerArguments {
  private generated = 0;

  constructor(
    private readonly eventId: string,
    private readonly maxContextBytes: number,
    private readonly Fault: new (message: string) => Error,
  ) {}

  toCreate(callback: string, date: unknown, given: unknown, context: unknown): NewTimer {
    const due = Math.max(0, date instanceof Date ? date.getTime() : NaN);
    if (Number.isNaN(due)) throw new this.Fault('createTimer: the date must be a valid Date.');
    if (due > LAST_DATE) throw new this.Fault('createTimer: the date must be before the year 10000.');
    // The same on every delivery of the event, so that a repeat replaces its timers instead of adding more.
    const reference = this.reference('createTimer', given ?? digest(`${this.eventId} ${this.generated++}`));
    const pk = timerPk(callback, reference);
    const json = timerRow(pk, { callback, reference, due, context: this.context(context) });
    return { reference, pk, due, json };
  }

  /** Gives the `pk` of the timer. */
  toCancel(callback: string, reference: unknown): string {
    return timerPk(callback, this.reference('cancelTimer', reference));
  }

  private reference(caller: string, reference: unknown): string {
    if (typeof reference !== 'string') throw new this.Fault(`${caller}: the reference must be a string.`);
    if (Buffer.byteLength(reference) > MAX_REFERENCE_BYTES)
      throw new this.Fault(`${caller}: the reference is longer than ${MAX_REFERENCE_BYTES} bytes.`);
    return reference;
  }

  private context(context: unknown): string | undefined {
    if (context === undefined) return undefined;
    let json: string;
    try {
      json = stringify(context);
    } catch (error) {
      throw new this.Fault(`createTimer: the context must be JSON. ${messageOf(error)}`);
    }
    if (json === 'undefined')
      throw new this.Fault(`createTimer: the context must be JSON, not a ${typeof context}.`);
    const bytes = Buffer.byteLength(json);
    if (bytes <= this.maxContextBytes) return json;
    throw new this.Fault(
      `createTimer: the context is too large, at ${bytes} bytes where ${this.maxContextBytes} are allowed. Raise timerContextSize, or pass a key.`,
    );
  }
}
