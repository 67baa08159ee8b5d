import { defineFunction, constant, timer, url, writableTable } from '../../../lib/index.ts';
import type { FunctionOptions, SimulateOptions, Simulation } from '../../../lib/local/index.ts';
import type { HandlersFor } from '../../../lib/runtimes/module/define.ts';
import type { Api } from '../../support/api.ts';

// oxlint-disable-next-line typescript/no-explicit-any -- each case has documents of its own
export type Doc = any;

/** Every case has these bindings. A script knows the source as `src`. */
export const declaration = {
  source: writableTable<Doc>(),
  bindings: { dst: writableTable<Doc>(), aux: writableTable<Doc>(), api: url(), rev: constant<number>() },
  timers: { Ring: timer<Doc>() },
};

export type Runtime = 'script' | 'module';

/** One function, written for both runtimes, and what must come of it. */
export interface Case {
  readonly name: string;
  readonly options?: SimulateOptions;
  /** It counts requests, so permits and shared reads must not run out on a busy machine. */
  readonly stillClock?: boolean;
  readonly script: string | ((rev: number) => string);
  /** The handlers, or the path of a module that must be stoppable. */
  readonly module: Handlers | ((rev: number) => Handlers) | string;
  /** The function starts undeployed, as revision 1. */
  run(scene: Scene): Promise<void>;
}

export type Handlers = Partial<HandlersFor<typeof declaration>>;

export interface Scene {
  readonly sim: Simulation<Doc>;
  readonly runtime: Runtime;
  /** The server behind the binding `api`. */
  readonly api: Api;
  /** Deploys new code, in which the constant `rev` has this value. */
  readonly upgrade: (rev: number) => Promise<void>;
  /** Writes to the source, and settles. */
  readonly write: (docs: Record<string, Doc>) => Promise<void>;
  /** What the table `dst` holds. */
  readonly dst: () => Promise<Record<string, Doc>>;
}

export function revision({ script, module }: Case, runtime: Runtime, rev: number, api: Api): FunctionOptions {
  const bindings = {
    dst: { table: 'dst' },
    aux: { table: 'aux' },
    api: { url: api.url },
    rev: { constant: rev },
  };
  if (runtime === 'script') {
    const text = typeof script === 'string' ? script : script(rev);
    return { script: `${text}\n// revision ${rev}`, bindings: { ...bindings, src: { table: 'source' } } };
  }
  if (typeof module === 'string') return { entry: module, bindings };
  const handlers = typeof module === 'function' ? module(rev) : module;
  const declared = handlers.Ring ? declaration : { ...declaration, timers: {} };
  return { definition: defineFunction(declared, handlers as never), bindings };
}

/** `count` documents by id. */
export function documents<T>(count: number, make: (index: number) => T): Record<string, T> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, make(index)]));
}
