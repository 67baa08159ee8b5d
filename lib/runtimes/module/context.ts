import { keyValues } from '../bindings/key.ts';
import { lazy } from '../bindings/lazy.ts';
import { TimerArguments } from '../bindings/timers.ts';
import type { Change } from '../../core/trigger.ts';
import { toDocument } from '../../core/items/documents.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { logLine } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import type { CallHandle } from './call-handle.ts';

export function metaOf(source: TableSchema, { id, item, previous, expired }: Change): object {
  const meta = {
    id,
    key: keyValues(source, id, moduleCodec),
    previous: previous && toDocument(source, previous, moduleCodec),
  };
  return item ? meta : { ...meta, expired: expired === true };
}

export interface TimerRules {
  readonly names: ReadonlySet<string>;
  readonly maxContextBytes: number;
}

/** The part of a handler's context that is not a binding. Handlers take it apart, so each member stands alone. */
export class HandlerContext {
  readonly #call: CallHandle;
  readonly #timers: TimerRules;
  #arguments?: TimerArguments;
  // An AbortSignal is costly to make, and few handlers use theirs.
  static readonly #defineSignal = lazy('signal', (context: HandlerContext) => context.#call.signal);

  constructor(
    call: CallHandle,
    readonly now: () => number,
    timers: TimerRules,
  ) {
    this.#call = call;
    this.#timers = timers;
    HandlerContext.#defineSignal(this);
  }

  readonly log = (...values: unknown[]): void => void this.#call.operations.log(logLine(values));

  readonly createTimer = async (
    name: string,
    date: unknown,
    given: unknown,
    context: unknown,
  ): Promise<string> => {
    const { reference, pk, due, json } = this.#check('createTimer', name).toCreate(
      name,
      date,
      given,
      context,
    );
    const stored = this.#call.operations.createTimer(pk, due, json);
    if (this.#call.trigger.kind !== 'deploy') await stored;
    return reference;
  };

  readonly cancelTimer = async (name: string, reference: unknown): Promise<boolean> => {
    const pk = this.#check('cancelTimer', name).toCancel(name, reference);
    const pending = await this.#call.operations.hasTimer(pk);
    if (pending) await this.#call.operations.cancelTimer(pk);
    return pending;
  };

  #check(caller: string, name: string): TimerArguments {
    if (!this.#timers.names.has(name))
      throw new TypeError(`${caller}: the name ${String(name)} is not one of the declared timers.`);
    return (this.#arguments ??= new TimerArguments(
      this.#call.trigger.eventId,
      this.#timers.maxContextBytes,
      TypeError,
    ));
  }
}
