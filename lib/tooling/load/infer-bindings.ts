// `run` and `dev` accept a bare script or module, so they work out its bindings from its code.
import type { BindingSpec } from '../../core/spec/spec.ts';
import type { Declaration } from '../../runtimes/module/define.ts';
import { createdGlobals, usageOf } from '../check/global-uses.ts';
import { isBuiltIn, SCRIPT_GLOBALS } from '../check/names.ts';
import { parseScript } from '../check/parse.ts';

/** Every name that a function may use as a binding, with as much as is known about it. */
export type InferredBindings = ReadonlyMap<string, BindingSpec | Unbound>;

/** A name whose value only the user can supply. */
export interface Unbound {
  readonly kind: 'unbound';
  /** Absent if the code does not show what the name is. It may then be no binding at all. */
  readonly expects?: 'url' | 'constant';
}

/** Couchbase's manual binds the source as `src`, `src_col` or `src_bkt`. */
const SOURCE_ALIAS = /^(src|source)($|_|[A-Z])/;

/** Judges each name that the script does not declare by how the script uses it. A table is named after its binding. */
export function inferScriptBindings(source: string, sourceTable: string): InferredBindings {
  const bindings = new Map<string, BindingSpec | Unbound>();
  const { script } = parseScript(source);
  if (!script) return bindings;

  const created = createdGlobals(script);
  const unclear: string[] = [];
  for (const [name, uses] of script.globals) {
    if (created.has(name) || SCRIPT_GLOBALS.has(name) || isBuiltIn(name)) continue;
    const usages = new Set(uses.map(({ identifier }) => usageOf(script, identifier).as));
    if (usages.has('url')) {
      bindings.set(name, { kind: 'unbound', expects: 'url' });
    } else if (usages.has('table') || usages.has('indexed')) {
      const table = SOURCE_ALIAS.test(name) ? sourceTable : name;
      bindings.set(name, { kind: 'table', table, access: 'rw' });
    } else {
      unclear.push(name);
    }
  }
  // Messages list the names in this order, and the doubtful ones belong at the end.
  for (const name of unclear) bindings.set(name, { kind: 'unbound' });
  return bindings;
}

/** A table is named after its binding. */
export function inferModuleBindings(declaration: Declaration): InferredBindings {
  const bindings = new Map<string, BindingSpec | Unbound>();
  for (const [name, { kind }] of Object.entries(declaration.bindings ?? {})) {
    if (kind === 'url' || kind === 'constant') bindings.set(name, { kind: 'unbound', expects: kind });
    else bindings.set(name, { kind: 'table', table: name, access: kind === 'table' ? 'r' : 'rw' });
  }
  return bindings;
}
