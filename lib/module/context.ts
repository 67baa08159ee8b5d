import { keyValues } from '../bindings/key.ts';
import { TimerArguments } from '../bindings/timers.ts';
import type { Change } from '../calls/trigger.ts';
import { toDocument } from '../items/documents.ts';
import type { TableSchema } from '../items/item.ts';
import { logLine } from '../items/json.ts';
import { moduleDialect } from '../items/values.ts';
import type { Port } from './port.ts';

/** A change's `meta`. Few handlers look at the old item, so it is decoded when one does. */
export function metaOf(source: TableSchema, { id, item, previous, expired }: Change): object {
  let decoded: unknown;
  const meta = {
    id,
    key: keyValues(source, id, moduleDialect),
    get previous(): unknown {
      return (decoded ??= previous && toDocument(source, previous, moduleDialect));
    },
  };
  return item ? meta : Object.assign(meta, { expired: expired === true });
}

/** The part of a handler's context that is not a binding. */
export function toolsFor(
  port: Port,
  now: () => number,
  timers: ReadonlySet<string>,
  maxContextBytes: number,
): Record<string, unknown> {
  const { operations, trigger } = port;
  const check = new TimerArguments(trigger.eventId, maxContextBytes, (message) => new TypeError(message));
  const declared = (caller: string, name: string): string => {
    if (timers.has(name)) return name;
    throw new TypeError(`${caller}: the name ${String(name)} is not one of the declared timers.`);
  };
  return {
    now,
    log: (...values: unknown[]): void => void operations.log(logLine(values)),
    async createTimer(name: string, date: unknown, reference: unknown, context: unknown): Promise<string> {
      const timer = check.timer(declared('createTimer', name), date, reference, context);
      const stored = operations.createTimer(timer);
      if (trigger.kind !== 'deploy') await stored;
      return timer.reference;
    },
    async cancelTimer(name: string, given: unknown): Promise<boolean> {
      const reference = check.reference('cancelTimer', given);
      const pending = await operations.hasTimer(declared('cancelTimer', name), reference);
      if (pending) await operations.cancelTimer(name, reference);
      return pending;
    },
    // An AbortSignal is costly to make, and few handlers use theirs.
    get signal(): AbortSignal {
      return port.signal;
    },
  };
}
