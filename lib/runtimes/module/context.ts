import { keyValues } from '../bindings/key.ts';
import { lazy } from '../bindings/lazy.ts';
import { TimerArguments } from '../bindings/timers.ts';
import type { Change } from '../../core/trigger.ts';
import { toDocument } from '../../core/items/documents.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { logLine } from '../../core/items/json.ts';
import { moduleDialect } from '../../core/items/values.ts';
import type { Port } from './call-handle.ts';

export function metaOf(source: TableSchema, { id, item, previous, expired }: Change): object {
  const meta = {
    id,
    key: keyValues(source, id, moduleDialect),
    previous: previous && toDocument(source, previous, moduleDialect),
  };
  return item ? meta : { ...meta, expired: expired === true };
}

export interface TimerRules {
  readonly names: ReadonlySet<string>;
  readonly maxContextBytes: number;
}

/** The part of a handler's context that is not a binding. Handlers take it apart, so each member stands alone. */
export class Tools {
  readonly #port: Port;
  readonly #timers: TimerRules;
  #arguments?: TimerArguments;
  // An AbortSignal is costly to make, and few handlers use theirs.
  static readonly #defineSignal = lazy('signal', (tools: Tools) => tools.#port.signal);

  constructor(
    port: Port,
    readonly now: () => number,
    timers: TimerRules,
  ) {
    this.#port = port;
    this.#timers = timers;
    Tools.#defineSignal(this);
  }

  readonly log = (...values: unknown[]): void => void this.#port.operations.log(logLine(values));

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
    const stored = this.#port.operations.createTimer(pk, due, json);
    if (this.#port.trigger.kind !== 'deploy') await stored;
    return reference;
  };

  readonly cancelTimer = async (name: string, reference: unknown): Promise<boolean> => {
    const pk = this.#check('cancelTimer', name).toCancel(name, reference);
    const pending = await this.#port.operations.hasTimer(pk);
    if (pending) await this.#port.operations.cancelTimer(pk);
    return pending;
  };

  #check(caller: string, name: string): TimerArguments {
    if (!this.#timers.names.has(name))
      throw new TypeError(`${caller}: the name ${String(name)} is not one of the declared timers.`);
    return (this.#arguments ??= new TimerArguments(
      this.#port.trigger.eventId,
      this.#timers.maxContextBytes,
      TypeError,
    ));
  }
}
