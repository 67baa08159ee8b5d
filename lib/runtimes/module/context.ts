import { logLine } from '../../core/items/json.ts';
import { lazy } from '../bindings/lazy.ts';
import { runAsync } from '../bindings/steps.ts';
import { CallTimers } from '../bindings/timers.ts';
import type { ModuleCall } from './module-call.ts';

export interface TimerRules {
  /** The timers that the module declares. */
  readonly names: ReadonlySet<string>;
  readonly maxContextBytes: number;
}

/** The part of a handler's context that is not a binding. Handlers destructure it, so no member needs `this`. */
export class HandlerContext {
  readonly #call: ModuleCall;
  readonly #rules: TimerRules;
  #timers?: CallTimers;
  // An AbortSignal is costly to make, and few handlers use theirs.
  static readonly #defineSignal = lazy('signal', (context: HandlerContext) => context.#call.signal);

  constructor(
    call: ModuleCall,
    readonly now: () => number,
    rules: TimerRules,
  ) {
    this.#call = call;
    this.#rules = rules;
    HandlerContext.#defineSignal(this);
  }

  readonly log = (...values: unknown[]): void => {
    void this.#call.operations.log(logLine(values));
  };

  readonly createTimer = async (
    name: string,
    date: unknown,
    reference: unknown,
    context: unknown,
  ): Promise<string> => {
    const timer = this.#timersFor('createTimer', name).newTimer(name, date, reference, context);
    const stored = this.#call.operations.createTimer(timer);
    // OnDeploy does not wait, so that a loop of timers goes in batches. It still ends only once they are stored.
    if (this.#call.trigger.kind !== 'deploy') await stored;
    return timer.reference;
  };

  readonly cancelTimer = async (name: string, reference: unknown): Promise<boolean> => {
    const steps = this.#timersFor('cancelTimer', name).cancel(name, reference);
    return await runAsync(this.#call.operations, steps);
  };

  /** Throws unless the module declares a timer of this name. */
  #timersFor(caller: string, name: string): CallTimers {
    if (!this.#rules.names.has(name))
      throw new TypeError(`${caller}: the name ${String(name)} is not one of the declared timers.`);
    this.#timers ??= new CallTimers(this.#call.trigger.eventId, this.#rules.maxContextBytes, TypeError);
    return this.#timers;
  }
}
