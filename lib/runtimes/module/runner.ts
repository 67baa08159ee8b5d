import { BoundTable } from '../bindings/table.ts';
import { serializeError } from '../../core/serialized-error.ts';
import { handlerOf } from '../../core/trigger.ts';
import { toDocument } from '../../core/items/documents.ts';
import { parse } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import type { BindingSpec } from '../../core/spec/spec.ts';
import type { Revision } from '../../engine/state/control.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import { checkDeclaredBindings, ENTRY_POINTS } from './check.ts';
import { metaOf, HandlerContext, type TimerRules } from './context.ts';
import type { Declared, Definition } from './define.ts';
import type { CallHandle } from './call-handle.ts';
import { ModuleTable, type Shared } from './table.ts';
import { ModuleUrl } from './url.ts';

/** Calls a module's handlers. */
export class ModuleRunner {
  /** By their names in a script, which is how the engine knows them. */
  readonly handlers = new Map<string, (...args: unknown[]) => unknown>();
  private readonly bindings: [name: string, valueFor: (call: CallHandle) => unknown][];
  private readonly shared: Shared;
  private readonly timers: TimerRules;

  constructor(
    { declaration, handlers }: Definition,
    private readonly revision: Revision,
    now: () => number,
  ) {
    checkDeclaredBindings(declaration, revision.spec.bindings);
    const names = new Set(Object.keys(declaration.timers ?? {}));
    this.timers = { names, maxContextBytes: revision.spec.settings.timerContextBytes };
    for (const [name, own] of [...Object.entries(ENTRY_POINTS), ...names.entries()]) {
      const handler = handlers[own];
      if (handler) this.handlers.set(name, handler.bind(handlers) as (...args: unknown[]) => unknown);
    }
    this.shared = { now, mutex: new KeyedMutex() };
    const { source, bindings } = revision.spec;
    this.bindings = [
      [
        'source',
        this.bind('source', { kind: 'table', table: source.table, access: 'rw' }, declaration.source),
      ],
      ...Object.entries(bindings).map(([name, spec]): (typeof this.bindings)[number] => [
        name,
        this.bind(name, spec, declaration.bindings?.[name]),
      ]),
    ];
  }

  run(call: CallHandle): void {
    const fail = (thrown: unknown): void => call.finish(serializeError(thrown));
    try {
      const result = this.handlers.get(handlerOf(call.trigger))!(...this.argumentsFor(call));
      Promise.resolve(result).then(() => call.finish(undefined), fail);
    } catch (thrown) {
      fail(thrown);
    }
  }

  private argumentsFor(call: CallHandle): unknown[] {
    const { trigger } = call;
    const context = this.context(call);
    if (trigger.kind === 'deploy') return [{ reason: trigger.reason, delay: trigger.delay }, context];
    if (trigger.kind === 'timer') return [parse(trigger.context), context];
    const source = this.revision.tables[this.revision.spec.source.table]!;
    const meta = metaOf(source, trigger);
    return trigger.item ? [toDocument(source, trigger.item, moduleCodec), meta, context] : [meta, context];
  }

  private context(call: CallHandle): object {
    const context = new HandlerContext(call, this.shared.now, this.timers) as HandlerContext &
      Record<string, unknown>;
    for (const [name, valueFor] of this.bindings) context[name] = valueFor(call);
    return context;
  }

  private bind(
    name: string,
    spec: BindingSpec,
    declared: Declared<unknown> | undefined,
  ): (call: CallHandle) => unknown {
    if (spec.kind === 'url') return (call) => new ModuleUrl(name, call);
    if (spec.kind === 'constant') {
      const value = frozen(structuredClone(spec.value));
      return () => value;
    }
    const access = declared?.kind === 'writableTable' ? spec.access : 'r';
    const table = new BoundTable(name, { table: spec.table, access }, this.revision, moduleCodec);
    return (call) => new ModuleTable(table, call, this.shared);
  }
}

/** All calls share a constant, so none may change it. */
function frozen(value: unknown): unknown {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
