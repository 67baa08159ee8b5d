import { BoundTable } from '../bindings/table.ts';
import { describeThrown } from '../../core/serialized-error.ts';
import { handlerOf } from '../../core/trigger.ts';
import { toDocument } from '../../core/items/documents.ts';
import { parse } from '../../core/items/json.ts';
import { moduleDialect } from '../../core/items/values.ts';
import type { BindingSpec } from '../../core/spec/spec.ts';
import type { Revision } from '../../engine/state/control.ts';
import { Turns } from '../../core/keyed-mutex.ts';
import { checkDeclaredBindings, ENTRY_POINTS } from './check.ts';
import { metaOf, Tools, type TimerRules } from './context.ts';
import type { Declared, Definition } from './define.ts';
import type { Port } from './call-handle.ts';
import { ModuleTable, type Shared } from './table.ts';
import { ModuleUrl } from './url.ts';

/** Calls a module's handlers. */
export class ModuleRunner {
  /** By their names in a script, which is how the engine knows them. */
  readonly handlers = new Map<string, (...args: unknown[]) => unknown>();
  private readonly bindings: [name: string, valueFor: (port: Port) => unknown][];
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
    this.shared = { now, turns: new Turns() };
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

  run(port: Port): void {
    const fail = (thrown: unknown): void => port.finish(describeThrown(thrown));
    try {
      const result = this.handlers.get(handlerOf(port.trigger))!(...this.argumentsFor(port));
      Promise.resolve(result).then(() => port.finish(undefined), fail);
    } catch (thrown) {
      fail(thrown);
    }
  }

  private argumentsFor(port: Port): unknown[] {
    const { trigger } = port;
    const context = this.context(port);
    if (trigger.kind === 'deploy') return [{ reason: trigger.reason, delay: trigger.delay }, context];
    if (trigger.kind === 'timer') return [parse(trigger.context), context];
    const source = this.revision.tables[this.revision.spec.source.table]!;
    const meta = metaOf(source, trigger);
    return trigger.item ? [toDocument(source, trigger.item, moduleDialect), meta, context] : [meta, context];
  }

  private context(port: Port): object {
    const context = new Tools(port, this.shared.now, this.timers) as Tools & Record<string, unknown>;
    for (const [name, valueFor] of this.bindings) context[name] = valueFor(port);
    return context;
  }

  private bind(
    name: string,
    spec: BindingSpec,
    declared: Declared<unknown> | undefined,
  ): (port: Port) => unknown {
    if (spec.kind === 'url') return (port) => new ModuleUrl(name, port);
    if (spec.kind === 'constant') {
      const value = frozen(structuredClone(spec.value));
      return () => value;
    }
    const access = declared?.kind === 'writableTable' ? spec.access : 'r';
    const table = new BoundTable(name, { table: spec.table, access }, this.revision, moduleDialect);
    return (port) => new ModuleTable(table, port, this.shared);
  }
}

/** All calls share a constant, so none may change it. */
function frozen(value: unknown): unknown {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
