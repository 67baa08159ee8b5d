import { deferred } from '../deferred.ts';
import { Interrupted } from '../errors.ts';
import type { Item } from '../items/item.ts';
import { CallOperations } from './call-operations.ts';
import type { Shift } from './shift.ts';
import type { Thrown } from './thrown.ts';
import { handlerOf, type Trigger } from './trigger.ts';

export type Outcome =
  | { readonly kind: 'done' }
  | { readonly kind: 'failed'; readonly thrown: Thrown; readonly timedOut?: boolean }
  | { readonly kind: 'interrupted'; readonly error: unknown }
  /** Another call of this function changed the item first, so this one must run again on `current`. */
  | { readonly kind: 'stale'; readonly current: Item };

/** One run of one handler, from its start until its effects are stored. */
export class Call {
  readonly operations: CallOperations;
  stopped = false;
  private readonly outcome = deferred<Outcome>();
  private controller?: AbortController;
  private spentMs = 0;
  private queues = 0;
  private readonly troublesAtStart: number;

  constructor(
    readonly shift: Shift,
    readonly trigger: Trigger,
  ) {
    this.operations = new CallOperations(shift, this);
    this.troublesAtStart = shift.requests.troubles;
  }

  /** Aborts when the call has ended, for whatever reason. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.stopped) this.controller.abort();
    return this.controller.signal;
  }

  async run(): Promise<Outcome> {
    this.handle().then(
      (thrown) => this.stop(thrown ? { kind: 'failed', thrown } : { kind: 'done' }),
      (error: unknown) => this.stop({ kind: 'interrupted', error }),
    );
    const outcome = await this.outcome.promise;
    // A write that has left must not land among the next call's.
    await this.operations.effects.ended();
    return outcome;
  }

  /** The first outcome stands. */
  stop(outcome: Outcome): void {
    if (this.stopped) return;
    this.stopped = true;
    this.outcome.resolve(outcome);
    this.controller?.abort();
  }

  /** Waits for a thread or a connection. That time is not the handler's, and does not count toward its timeout. */
  async queue<T>(turn: Promise<T>): Promise<T> {
    this.queues++;
    try {
      return await turn;
    } finally {
      this.queues--;
    }
  }

  /** Stops the call unless its handler may start now. Handlers ask this after a wait in a queue. */
  async mayStart(): Promise<boolean> {
    if (!(await this.shift.mayStart())) this.stop({ kind: 'interrupted', error: this.shift.reasonToStop() });
    return !this.stopped;
  }

  charge(ms: number, limitMs: number): void {
    if (this.queues > 0 || (this.spentMs += ms) < limitMs) return;
    const { troubles, trouble } = this.shift.requests;
    if (troubles > this.troublesAtStart && this.operations.outstanding.size > 0) {
      this.stop({ kind: 'interrupted', error: new Interrupted(`AWS held up the call: ${String(trouble)}`) });
    } else this.stop({ kind: 'failed', thrown: timeoutOf(this.trigger, limitMs), timedOut: true });
  }

  private async handle(): Promise<Thrown | undefined> {
    const thrown = await this.shift.handlers.run(this);
    const { outstanding } = this.operations;
    while (outstanding.size > 0 && !this.stopped) {
      await Promise.all(outstanding);
      // Code that a module left running may answer with another operation.
      await this.shift.nextTurn();
    }
    return thrown;
  }
}

export function timeoutOf(trigger: Trigger, limitMs: number): Thrown {
  return { error: `TimeoutError: ${handlerOf(trigger)} timed out after ${limitMs / 1000} s.` };
}
