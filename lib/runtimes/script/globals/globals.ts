import { runSync } from '../../bindings/steps.ts';
import { BoundTable } from '../../bindings/table.ts';
import { HttpError } from '../../../core/errors.ts';
import { buildRequest } from '../../../io/http/body.ts';
import { logLine, stringify } from '../../../core/items/json.ts';
import { scriptCodec } from '../../../core/items/values.ts';
import type { BindingSpec } from '../../../core/spec/spec.ts';
import type { CouchbaseMember, Functions, GlobalName, TableOperationName } from '../members.ts';
import { scriptResponse } from './curl-response.ts';
import { documentOperations } from './documents.ts';
import { crc64, encodings } from './encodings.ts';
import { api, errorClasses, EventingError } from './errors.ts';
import type { RealmView } from './realm-view.ts';
import { specMakers, subDocumentOperations } from './sub-documents.ts';
import { isTable, tableGlobal } from './tables.ts';

/** Everything that a script sees besides the language itself. */
export function scriptGlobals(realm: RealmView): Record<string, unknown> {
  /** The name of each URL binding, by the object that the script holds. */
  const urls = new Map<unknown, string>();
  function bind(name: string, spec: BindingSpec): unknown {
    if (spec.kind === 'constant') return spec.value;
    if (spec.kind === 'table')
      return tableGlobal(realm, new BoundTable(name, spec, realm.revision, scriptCodec));
    // A script that logs the binding sees only this. Credentials never reach this thread.
    const binding = Object.freeze({ hostname: spec.url });
    urls.set(binding, name);
    return binding;
  }

  const log = (...values: unknown[]): void => {
    // Looking at a table's properties would read items, so a table is logged by its name.
    const printable = values.map((value) => (isTable(value) ? String(value) : value));
    realm.operations?.log(logLine(printable));
  };
  const curl = api((method: unknown, binding: unknown, options?: unknown) => {
    const name = urls.get(binding);
    if (name === undefined) throw new HttpError('curl: the second argument must be a URL binding.');
    const { operations } = realm.running;
    const request = buildRequest(method, options, stringify);
    return scriptResponse(operations.http(name, request));
  });
  const helpers = { log, curl, crc64, ...timerOperations(realm) };
  const couchbase: Record<CouchbaseMember, unknown> = {
    ...helpers,
    ...encodings,
    ...tableOperations(realm),
    ...specMakers,
  };
  const globals: Record<GlobalName, unknown> = { ...helpers, ...errorClasses, couchbase };
  const bindings = Object.entries(realm.revision.spec.bindings).map(
    ([name, spec]) => [name, bind(name, spec)] as const,
  );

  return {
    ...globals,
    console: { log, debug: log, info: log, warn: log, error: log },
    Date: dateOn(realm),
    ...Object.fromEntries(bindings),
  };
}

function tableOperations(realm: RealmView): Functions<TableOperationName> {
  const operations = { ...documentOperations(realm), ...subDocumentOperations(realm) };
  for (const name of Object.keys(operations) as TableOperationName[])
    operations[name] = api(operations[name]);
  return operations;
}

function timerOperations(realm: RealmView): Functions<'createTimer' | 'cancelTimer'> {
  /** A timer stores its callback by name, so the callback must be one that any thread can find again. */
  function nameOf(caller: string, callback: unknown): string {
    if (typeof callback === 'function' && realm.functions.get(callback.name) === callback)
      return callback.name;
    for (const [name, candidate] of realm.functions) if (candidate === callback) return name;
    throw new EventingError(`${caller}: the callback must be a top-level function of the script.`);
  }
  return {
    createTimer(callback: unknown, date: unknown, reference: unknown, context: unknown): string {
      const { timers, operations } = realm.running;
      const timer = timers.newTimer(nameOf('createTimer', callback), date, reference, context);
      operations.createTimer(timer);
      return timer.reference;
    },
    cancelTimer(callback: unknown, reference: unknown): boolean {
      const { timers, operations } = realm.running;
      return runSync(operations, timers.cancel(nameOf('cancelTimer', callback), reference));
    },
  };
}

/** A `Date` that tells the time by the host's clock, which can jump in local mode. */
function dateOn(realm: RealmView): DateConstructor {
  const now = (): number => realm.now();
  const clocked: DateConstructor = new Proxy(Date, {
    construct: (target, args: unknown[], newTarget) =>
      Reflect.construct(
        target,
        args.length > 0 ? args : [now()],
        // The result is the same, but constructing for a proxy is slow.
        newTarget === clocked ? target : newTarget,
      ) as Date,
    apply: () => new Date(now()).toString(),
  });
  Date.now = now;
  Date.prototype.constructor = clocked;
  return clocked;
}
