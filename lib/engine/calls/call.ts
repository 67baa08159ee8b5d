import { Interrupted } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import { CallOperations } from './call-operations.ts';
import { Pending } from './pending.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Trigger } from '../../core/trigger.ts';

export type Outcome =
  | { readonly kind: 'done' }
  | { readonly kind: 'failed'; readonly thrown: SerializedError; readonly timedOut?: boolean }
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
  private readonly retriesAtStart: number;

  /** `onEnd` is called once the outcome is known and no write of this call can still land among the next call's. */
  constructor(
    readonly scope: InvocationScope,
    readonly trigger: Trigger,
    private readonly onEnd: (outcome: Outcome) => void,
  ) {
    this.pending = new Pending(this);
    this.operations = new CallOperations(scope, this, this.pending);
    this.retriesAtStart = scope.requests.retryCount;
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
  finish(thrown: SerializedError | undefined): void {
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
      if (this.scope.release(this)) this.onEnd(outcome);
    } else if (returned && pending.operations === 0) {
      // Code that a module left running may answer with another operation.
      void this.scope.nextTurn().then(() => pending.operations === 0 && this.stop(returned));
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
    if (!(await this.scope.mayStart())) this.stop({ kind: 'interrupted', error: this.scope.reasonToStop() });
    return !this.stopped;
  }

  charge(ms: number, limitMs: number): void {
    if (this.queues > 0 || (this.spentMs += ms) < limitMs) return;
    const { retryCount, lastRetriedError } = this.scope.requests;
    if (retryCount > this.retriesAtStart && this.pending.operations > 0) {
      this.stop({
        kind: 'interrupted',
        error: new Interrupted(`AWS held up the call: ${String(lastRetriedError)}`),
      });
    } else this.stop({ kind: 'failed', thrown: timeoutOf(this.trigger, limitMs), timedOut: true });
  }
}

export function timeoutOf(trigger: Trigger, limitMs: number): SerializedError {
  return { error: `TimeoutError: ${handlerOf(trigger)} timed out after ${limitMs / 1000} s.` };
}
