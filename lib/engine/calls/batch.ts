import type { LazyItem } from '../../core/items/lazy-item.ts';
import type { Trigger } from '../../core/trigger.ts';
import { timerPk } from '../state/timer-rows.ts';
import { Call, type CallBatch } from './call.ts';
import type { RunInput } from './exact/call-parts.ts';
import { ExactBatch } from './exact/exact-batch.ts';
import type { Ledger } from './exact/ledger.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { Outcome } from './run.ts';

/** Calls that run together, and share their reads and writes. */
export class Batch implements CallBatch {
  readonly exact?: ExactBatch;

  /** With a `ledger`, the calls are exact. The source of a stateless function's calls passes none. */
  constructor(
    readonly scope: InvocationScope,
    ledger?: Ledger,
  ) {
    if (ledger) this.exact = new ExactBatch(scope, ledger);
  }

  /** Runs the handler once. Only an exact call has an `input`. */
  call(trigger: Trigger, input?: RunInput): Promise<Outcome> {
    const allowed = this.mayStart();
    if (allowed === true) return this.start(trigger, input);
    // The permit is checked again after the wait, as the calls that waited before this one may have used it up.
    return Promise.resolve(allowed).then((yes) =>
      yes ? this.call(trigger, input) : { kind: 'interrupted', error: this.scope.reasonToStop() },
    );
  }

  mayStart(): boolean | Promise<boolean> {
    return this.scope.mayStart();
  }

  peekItem(cacheKey: string): LazyItem | undefined {
    return this.exact ? this.exact.workspace.peek(cacheKey)?.value : this.scope.tables.peek(cacheKey);
  }

  peekTimer(callback: string, reference: string): boolean | undefined {
    const row = this.peekItem(this.scope.timerAddress(timerPk(callback, reference)).cacheKey);
    return row && row.item !== undefined;
  }

  private start(trigger: Trigger, input: RunInput | undefined): Promise<Outcome> {
    return new Promise((resolve) => {
      const call = new Call(this, trigger, input, resolve);
      this.scope.track(call);
      this.scope.handlers.run(call);
    });
  }
}
