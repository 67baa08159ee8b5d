import { Interrupted } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import { CallOperations } from './call-operations.ts';
import { Pending } from './pending.ts';
import type { Shift } from './invocation-scope.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import { handlerOf, type Trigger } from '../../core/trigger.ts';

export type Outcome =
  | { readonly kind: 'done' }
  | { readonly kind: 'failed'; readonly thrown: Thrown; readonly timedOut?: boolean }
  | { readonly kind: 'interrupted'; readonly error: unknown }
  /** Another call of this function changed the item first, so this one must run again on `current`. */
  | { readonly kind: 'stale'; readonly current: Item };

const DONE: Outcome = { kind: 'done' };

/** One run of one handler, from its start until its effects are stored. */
export class Call {
  readonly operations: CallOperations;
  private readonly pending: Pending;
  /** How the handler ended, which is the outcome unless one of its effects fails. */
  private returned?: Outcome;
  private outcome?: Outcome;
  private controller?: AbortController;
  private spentMs = 0;
  private queues = 0;
  private readonly troublesAtStart: number;

  /** `onEnd` is called once the outcome is known and no write of this call can still land among the next call's. */
  constructor(
    readonly shift: Shift,
    readonly trigger: Trigger,
    private readonly onEnd: (outcome: Outcome) => void,
  ) {
    this.pending = new Pending(this);
    this.operations = new CallOperations(shift, this, this.pending);
    this.troublesAtStart = shift.requests.troubles;
  }

  get stopped(): boolean {
    return this.outcome !== undefined;
  }

  /** Aborts when the call has ended, for whatever reason. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.stopped) this.controller.abort();
    return this.controller.signal;
  }

  /** The handler has returned, or thrown. */
  finish(thrown: Thrown | undefined): void {
    this.returned = thrown ? { kind: 'failed', thrown } : DONE;
    if (this.pending.operations === 0) this.stop(this.returned);
  }

  /** The first outcome stands. */
  stop(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.controller?.abort();
    this.review();
  }

  /** Called whenever an operation ends. */
  review(): void {
    const { outcome, returned, pending } = this;
    if (outcome && pending.effects === 0) {
      if (this.shift.release(this)) this.onEnd(outcome);
    } else if (returned && pending.operations === 0) {
      // Code that a module left running may answer with another operation.
      void this.shift.nextTurn().then(() => pending.operations === 0 && this.stop(returned));
    }
  }

  /** The wait for a thread or a connection is not the handler's time, and does not count toward its timeout. */
  enterQueue(): void {
    this.queues++;
  }

  leaveQueue(): void {
    this.queues--;
  }

  queue<T>(turn: Promise<T>): Promise<T> {
    this.enterQueue();
    return turn.finally(() => this.leaveQueue());
  }

  /** Stops the call unless its handler may start now. Handlers ask this after a wait in a queue. */
  async mayStart(): Promise<boolean> {
    if (!(await this.shift.mayStart())) this.stop({ kind: 'interrupted', error: this.shift.reasonToStop() });
    return !this.stopped;
  }

  charge(ms: number, limitMs: number): void {
    if (this.queues > 0 || (this.spentMs += ms) < limitMs) return;
    const { troubles, trouble } = this.shift.requests;
    if (troubles > this.troublesAtStart && this.pending.operations > 0) {
      this.stop({ kind: 'interrupted', error: new Interrupted(`AWS held up the call: ${String(trouble)}`) });
    } else this.stop({ kind: 'failed', thrown: timeoutOf(this.trigger, limitMs), timedOut: true });
  }
}

export function timeoutOf(trigger: Trigger, limitMs: number): Thrown {
  return { error: `TimeoutError: ${handlerOf(trigger)} timed out after ${limitMs / 1000} s.` };
}
