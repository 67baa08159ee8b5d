import { SECOND } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Trigger } from '../../core/trigger.ts';
import { DirectOperations } from './direct-operations.ts';
import type { RunInput } from './exact/call-parts.ts';
import type { ExactBatch } from './exact/exact-batch.ts';
import { ExactOperations } from './exact/exact-operations.ts';
import type { BatchHandle, CallHandle } from './handlers.ts';
import type { InvocationScope } from './invocation-scope.ts';
import { perform, type AsyncOperations, type ReadMessage, type ReadMode } from './operations.ts';
import { Pending } from './pending.ts';
import type { Outcome, Run } from './run.ts';

const DONE: Outcome = { kind: 'done' };

/** What a call needs of its batch. */
export interface CallBatch extends BatchHandle {
  readonly scope: InvocationScope;
  /** Set if the function is stateful. */
  readonly exact?: ExactBatch;
}

/** One run of one handler, from its start until its effects are stored. */
export class Call implements CallHandle, Run {
  readonly operations: AsyncOperations;
  private readonly exact?: ExactOperations;
  private readonly pending: Pending;
  /** How the handler ended. That becomes the outcome, unless one of its effects fails. */
  private returned?: Outcome;
  private committing = false;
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
    readonly batch: CallBatch,
    readonly trigger: Trigger,
    input: RunInput | undefined,
    private readonly onEnd: (outcome: Outcome) => void,
  ) {
    const { scope, exact } = batch;
    const pending = new Pending(this, scope.policy.effectOrder);
    const direct = new DirectOperations(scope, this, pending);
    if (exact && input)
      this.exact = new ExactOperations({ ...input, batch: exact, run: this, pending, direct });
    this.pending = pending;
    this.operations = this.exact ?? direct;
    this.retriesAtStart = scope.requests.retryCount;
  }

  get stopped(): boolean {
    return this.outcome !== undefined;
  }

  get resumed(): boolean {
    return this.exact?.resumed ?? false;
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.stopped) this.controller.abort();
    return this.controller.signal;
  }

  prefetch(read: ReadMessage): Promise<unknown> {
    return this.exact?.prefetch(read) ?? perform(this.operations, read);
  }

  noteRead(table: string, id: string, mode: ReadMode, json: string | undefined): void {
    this.exact?.noteRead(table, id, mode, json);
  }

  finish(thrown: SerializedError | undefined): void {
    this.returned = thrown ? { kind: 'failed', thrown } : DONE;
    if (this.pending.operations === 0) this.conclude(this.returned);
  }

  interrupt(error: unknown): void {
    this.stop({ kind: 'interrupted', error });
  }

  stop(outcome: Outcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.exact?.close(outcome);
    this.controller?.abort();
    this.onOperationEnd();
  }

  /** Ends the call if nothing is left to wait for. */
  onOperationEnd(): void {
    const { outcome, returned, pending } = this;
    const { scope } = this.batch;
    if (outcome && pending.effects === 0) {
      if (scope.release(this)) this.onEnd(outcome);
    } else if (returned && pending.operations === 0 && !this.committing) {
      // A module may have left code running that answers this operation with another, so it gets one more turn.
      void scope.nextTurn().then(() => {
        if (pending.operations === 0) this.conclude(returned);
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
    const { scope } = this.batch;
    const allowed = await scope.mayStart();
    if (!allowed) this.interrupt(scope.reasonToStop());
    return !this.stopped;
  }

  /** Counts `ms` toward the call's timeout, and stops the call once that is used up. */
  charge(ms: number): void {
    if (this.queues > 0) return;
    this.spentMs += ms;
    const { policy, requests } = this.batch.scope;
    if (this.spentMs < policy.timeoutMs) return;
    // A call that was waiting for AWS while requests were being retried is not to blame for its timeout.
    const heldUp = requests.retryCount > this.retriesAtStart && this.pending.operations > 0;
    if (heldUp) this.interrupt(new Interrupted(`AWS held up the call: ${String(requests.lastRetriedError)}`));
    else this.stop({ kind: 'failed', thrown: timeoutOf(this.trigger, policy.timeoutMs), timedOut: true });
  }

  /** The handler and its operations have ended. In a stateful function, its last effects are still to be committed. */
  private conclude(returned: Outcome): void {
    if (!this.exact) return this.stop(returned);
    if (this.committing) return;
    this.committing = true;
    void this.exact.end(returned.kind === 'failed').then(() => this.stop(returned));
  }
}

export function timeoutOf(trigger: Trigger, limitMs: number): SerializedError {
  return { error: `TimeoutError: ${handlerOf(trigger)} timed out after ${limitMs / SECOND} s.` };
}
