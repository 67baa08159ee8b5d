import type { DeleteMeta, DeployAction, ReadableTable, UpdateMeta, WritableTable } from './types.ts';
import type { Url } from './url.ts';

/** Exists only in the types, where it carries what a declaration gives to handlers. */
declare const gives: unique symbol;

/** Declares a binding, which reaches handlers as a `Value`. */
export interface Declared<Value, Kind extends string = 'table' | 'writableTable' | 'url' | 'constant'> {
  readonly kind: Kind;
  readonly [gives]?: Value;
}

type Doc = Record<string, unknown>;

export const table = <T = Doc>(): Declared<ReadableTable<T>, 'table'> => ({ kind: 'table' });
export const writableTable = <T = Doc>(): Declared<WritableTable<T>, 'writableTable'> => ({
  kind: 'writableTable',
});
export const url = (): Declared<Url, 'url'> => ({ kind: 'url' });
export const constant = <T>(): Declared<T, 'constant'> => ({ kind: 'constant' });
/** Declares a timer, whose callback gets a `Context` of JSON. */
export const timer = <Context = undefined>(): Declared<Context, 'timer'> => ({ kind: 'timer' });

export interface Declaration {
  /** Declare it as a `writableTable` to write back to it. */
  readonly source: Declared<unknown, 'table' | 'writableTable'>;
  readonly bindings?: Readonly<Record<string, Declared<unknown>>>;
  readonly timers?: Readonly<Record<string, Declared<unknown, 'timer'>>>;
}

type Value<D> = D extends Declared<infer V, string> ? V : never;
type Values<Ds> = Ds extends object ? { readonly [Name in keyof Ds]: Value<Ds[Name]> } : unknown;
type Timers<D extends Declaration> = D extends { timers: infer Ts } ? Values<Ts> : Record<never, never>;
type DocOf<Table> = Table extends WritableTable<infer T> ? T : ReadableDocOf<Table>;
type ReadableDocOf<Table> = Table extends ReadableTable<infer T> ? T : never;
type SourceDoc<D extends Declaration> = DocOf<Value<D['source']>>;

type TimerRest<Context> = undefined extends Context
  ? [reference?: string | null, context?: Context]
  : [reference: string | null, context: Context];

/** The last argument of every handler: the bindings by name, the source, timers, the log and the clock. */
export type Context<D extends Declaration> = (D extends { bindings: infer Bs } ? Values<Bs> : unknown) & {
  readonly source: Value<D['source']>;
  /** Replaces any timer with this name and reference. Gives the reference, which is generated if null. */
  readonly createTimer: <Name extends keyof Timers<D>>(
    name: Name,
    date: Date,
    ...rest: TimerRest<Timers<D>[Name]>
  ) => Promise<string>;
  /** Says whether such a timer was pending. */
  readonly cancelTimer: (name: keyof Timers<D>, reference: string) => Promise<boolean>;
  readonly log: (...values: unknown[]) => void;
  /** Use it in place of `Date.now()`, and the simulator's clock reaches the handler. */
  readonly now: () => number;
  /** Aborts when the call times out or is stopped. Pass it to the clients that you bring yourself. */
  readonly signal: AbortSignal;
};

export type HandlersFor<D extends Declaration> = {
  readonly onDeploy?: (action: DeployAction, context: Context<D>) => unknown;
  readonly onUpdate?: (doc: SourceDoc<D>, meta: UpdateMeta<SourceDoc<D>>, context: Context<D>) => unknown;
  readonly onDelete?: (meta: DeleteMeta<SourceDoc<D>>, context: Context<D>) => unknown;
} & { readonly [Name in keyof Timers<D>]: (timerContext: Timers<D>[Name], context: Context<D>) => unknown };

export interface Definition {
  readonly declaration: Declaration;
  readonly handlers: Readonly<Record<string, ((...args: never[]) => unknown) | undefined>>;
}

/** Defines a function. The first argument says what it needs, and types the second. */
export function defineFunction<const D extends Declaration>(
  declaration: D,
  handlers: NoInfer<HandlersFor<D>>,
): Definition {
  return { declaration, handlers: handlers as Definition['handlers'] };
}
