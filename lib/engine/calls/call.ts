import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import { CallOperations } from './call-operations.ts';
import type { BatchHandle, CallHandle } from './handlers.ts';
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
export class Call implements CallHandle {
  readonly operations: CallOperations;
  private readonly pending: Pending;
  /** How the handler ended. That becomes the outcome, unless one of its effects fails. */
  private returned?: Outcome;
  private outcome?: Outcome;
  private controller?: AbortController;
  private spentMs = 0;
  /** How many queues the call is waiting in. */
  private queues = 0;
  private readonly retriesAtStart: number;

  /**
   * `onEnd` is called once the outcome is known and the call's effects have ended. Any sooner, a write of this
   * call could land after one of the item's next call.
   */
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

  get batch(): BatchHandle {
    return this.scope;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.stopped) this.controller.abort();
    return this.controller.signal;
  }

  finish(thrown: SerializedError | undefined): void {
    this.returned = thrown ? { kind: 'failed', thrown } : DONE;
    if (this.pending.operations === 0) this.stop(this.returned);
  }

  interrupt(error: unknown): void {
    this.stop({ kind: 'interrupted', error });
  }

  /** Gives the call its outcome, unless it has one already. */
  stop(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.controller?.abort();
    this.review();
  }

  /** Ends the call if nothing is left to wait for. `Pending` calls this whenever an operation ends. */
  review(): void {
    const { outcome, returned, pending } = this;
    if (outcome && pending.effects === 0) {
      if (this.scope.release(this)) this.onEnd(outcome);
    } else if (returned && pending.operations === 0) {
      // A module may have left code running that answers this operation with another, so it gets one more turn.
      void this.scope.nextTurn().then(() => {
        if (pending.operations === 0) this.stop(returned);
      });
    }
  }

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

  async mayStart(): Promise<boolean> {
    const allowed = await this.scope.mayStart();
    if (!allowed) this.interrupt(this.scope.reasonToStop());
    return !this.stopped;
  }

  effectsEnded(): Promise<void> {
    return this.pending.after()?.catch(ignore) ?? Promise.resolve();
  }

  /** Counts `ms` toward the call's timeout, and stops the call once it has used up `limitMs`. */
  charge(ms: number, limitMs: number): void {
    if (this.queues > 0) return;
    this.spentMs += ms;
    if (this.spentMs < limitMs) return;
    // A call that was waiting for AWS while requests were being retried is not to blame for its timeout.
    const { retryCount, lastRetriedError } = this.scope.requests;
    const heldUp = retryCount > this.retriesAtStart && this.pending.operations > 0;
    if (heldUp) this.interrupt(new Interrupted(`AWS held up the call: ${String(lastRetriedError)}`));
    else this.stop({ kind: 'failed', thrown: timeoutOf(this.trigger, limitMs), timedOut: true });
  }
}

export function timeoutOf(trigger: Trigger, limitMs: number): SerializedError {
  return { error: `TimeoutError: ${handlerOf(trigger)} timed out after ${limitMs / SECOND} s.` };
}
