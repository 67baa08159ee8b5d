import { toDocument } from '../../core/items/documents.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { parse } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import { isStateful, type BindingSpec } from '../../core/spec/spec.ts';
import { handlerOf, type Change } from '../../core/trigger.ts';
import { sourceSchema, type Revision } from '../../engine/state/control.ts';
import { keyValues } from '../bindings/key.ts';
import { BoundTable } from '../bindings/table.ts';
import { checkDeclaredBindings, ENTRY_POINTS } from './check.ts';
import { HandlerContext, type TimerRules } from './context.ts';
import type { Declared, Definition } from './define.ts';
import type { ModuleCall, ModuleClock } from './module-call.ts';
import { ModuleTable } from './table.ts';
import { ModuleUrl } from './url.ts';

type Handler = (...args: unknown[]) => unknown;

/** A member of the handler's context. Tables and URLs belong to one call, so each call gets its own value. */
interface ContextBinding {
  readonly name: string;
  readonly valueFor: (call: ModuleCall) => unknown;
}

/** Calls a module's handlers, with their arguments and their context. */
export class ModuleRunner {
  /** By the names that they would have in a script, which is how the engine knows them. */
  private readonly handlers = new Map<string, Handler>();
  private readonly bindings: ContextBinding[] = [];
  private readonly now: () => number;
  private readonly timerRules: TimerRules;

  constructor(
    { declaration, handlers }: Definition,
    private readonly revision: Revision,
    clock: ModuleClock,
  ) {
    const { source, bindings, settings } = revision.spec;
    checkDeclaredBindings(declaration, bindings);
    const timerNames = new Set(Object.keys(declaration.timers ?? {}));
    this.timerRules = { names: timerNames, maxContextBytes: settings.timerContextBytes };
    this.now = () => clock.now();

    const addHandler = (engineName: string, moduleName: string): void => {
      const handler = handlers[moduleName];
      if (handler) this.handlers.set(engineName, handler.bind(handlers) as Handler);
    };
    for (const [engineName, moduleName] of Object.entries(ENTRY_POINTS)) addHandler(engineName, moduleName);
    for (const name of timerNames) addHandler(name, name);

    this.bindings.push(
      this.bind('source', { kind: 'table', table: source.table, access: 'rw' }, declaration.source),
    );
    for (const [name, spec] of Object.entries(bindings))
      this.bindings.push(this.bind(name, spec, declaration.bindings?.[name]));
  }

  get handlerNames(): ReadonlySet<string> {
    return new Set(this.handlers.keys());
  }

  run(call: ModuleCall): void {
    // A stateful function's writes resolve at once, so code that the handler did not await may be between two of
    // them when it returns. By the next tick that code has ended, or waits for an operation that the engine knows of.
    const finish = (thrown?: SerializedError): void =>
      isStateful(this.revision.spec) ? process.nextTick(() => call.finish(thrown)) : call.finish(thrown);
    const fail = (thrown: unknown): void => finish(serializeError(thrown));
    try {
      // The engine asks only for handlers that are in `handlerNames`.
      const handler = this.handlers.get(handlerOf(call.trigger))!;
      const result = handler(...this.argumentsFor(call));
      Promise.resolve(result).then(() => finish(), fail);
    } catch (thrown) {
      fail(thrown);
    }
  }

  private argumentsFor(call: ModuleCall): unknown[] {
    const { trigger } = call;
    const context = this.contextFor(call);
    if (trigger.kind === 'deploy') return [{ reason: trigger.reason, delay: trigger.delay }, context];
    if (trigger.kind === 'timer') return [parse(trigger.context), context];
    const source = sourceSchema(this.revision);
    const meta = metaOf(source, trigger);
    return trigger.item ? [toDocument(source, trigger.item, moduleCodec), meta, context] : [meta, context];
  }

  private contextFor(call: ModuleCall): object {
    const context = new HandlerContext(call, this.now, this.timerRules) as HandlerContext &
      Record<string, unknown>;
    for (const { name, valueFor } of this.bindings) context[name] = valueFor(call);
    return context;
  }

  private bind(name: string, spec: BindingSpec, declared: Declared<unknown> | undefined): ContextBinding {
    if (spec.kind === 'url') return { name, valueFor: (call) => new ModuleUrl(name, call) };
    if (spec.kind === 'constant') {
      // All calls share a constant, so none may change it.
      const value = structuredClone(spec.value);
      freezeDeeply(value);
      return { name, valueFor: () => value };
    }
    const access = declared?.kind === 'writableTable' ? spec.access : 'r';
    const table = new BoundTable(name, { table: spec.table, access }, this.revision, moduleCodec);
    return { name, valueFor: (call) => new ModuleTable(table, call, this.now) };
  }
}

function metaOf(source: TableSchema, { id, eventId, time, item, previous, expired }: Change): object {
  const meta = {
    id,
    key: keyValues(source, id, moduleCodec),
    eventId,
    time: new Date(time),
    previous: previous && toDocument(source, previous, moduleCodec),
  };
  return item ? meta : { ...meta, expired: expired === true };
}

function freezeDeeply(value: unknown): void {
  if (typeof value !== 'object' || value === null) return;
  Object.freeze(value);
  for (const member of Object.values(value)) freezeDeeply(member);
}
