import { createdGlobals, roleOf } from '../../tooling/check/global-uses.ts';
import { isBuiltIn, SCRIPT_GLOBALS } from '../../tooling/check/names.ts';
import { parseScript } from '../../tooling/check/parse.ts';
import { keyspaceName, pickFunction, type Entry, type ExportedFunction } from '../../tooling/load/entry.ts';
import type { BindingSpec, Keyspace, UrlAuth } from '../../core/spec/spec.ts';
import { SOURCE } from '../simulator/prepare.ts';
import { declarationOf } from './declaration.ts';

/** A binding, as far as the function's own file or template tells. */
export type Need =
  | { readonly kind: 'table'; readonly table: string; readonly access: 'r' | 'rw' }
  | { readonly kind: 'constant'; readonly value?: unknown }
  | {
      readonly kind: 'url';
      readonly url?: string;
      readonly cookies?: boolean;
      readonly scheme?: UrlAuth['scheme'];
      readonly hasSecret?: boolean;
    };

export interface Needs {
  readonly known: ReadonlyMap<string, Need>;
  /** Names that a script neither declares nor uses in a way that shows what they are. */
  readonly unclear: readonly string[];
}

/** Couchbase's manual binds the source as `src`, `src_col` or `src_bkt`. */
const SOURCE_ALIAS = /^(src|source)($|_|[A-Z])/;

/** An export's tables are named after their keyspaces, except that of the source, which is `source`. */
export async function needsOf(entry: Entry, name: string | undefined, source = SOURCE): Promise<Needs> {
  if (entry.kind === 'script') return scriptNeeds(entry.source);
  if (entry.kind === 'export') return exportNeeds(pickFunction(entry, name), source);
  const declared = Object.entries((await declarationOf(entry.file)).bindings ?? {}).map(
    ([name, { kind }]): [string, Need] =>
      kind === 'url' || kind === 'constant'
        ? [name, { kind }]
        : [name, { kind: 'table', table: name, access: kind === 'table' ? 'r' : 'rw' }],
  );
  return { known: new Map(declared), unclear: [] };
}

export function specNeeds(bindings: Readonly<Record<string, BindingSpec>>): Needs {
  const needs = Object.entries(bindings).map(([name, binding]): [string, Need] => [
    name,
    binding.kind === 'url' ? { ...binding, scheme: binding.auth?.scheme } : binding,
  ]);
  return { known: new Map(needs), unclear: [] };
}

function exportNeeds({ keyspace: own, tables, urls, constants }: ExportedFunction, source: string): Needs {
  const tableOf = (keyspace: Keyspace): string =>
    keyspaceName(keyspace) === keyspaceName(own) ? source : keyspaceName(keyspace);
  const known = new Map<string, Need>();
  for (const [name, { keyspace, access }] of Object.entries(tables))
    known.set(name, { kind: 'table', table: tableOf(keyspace), access });
  for (const [name, { url, cookies, auth }] of Object.entries(urls))
    known.set(name, { kind: 'url', url, cookies, scheme: auth?.scheme, hasSecret: !!auth?.secretValue });
  for (const [name, value] of Object.entries(constants)) known.set(name, { kind: 'constant', value });
  return { known, unclear: [] };
}

function scriptNeeds(source: string): Needs {
  const [known, unclear] = [new Map<string, Need>(), [] as string[]];
  const { script } = parseScript(source);
  if (!script) return { known, unclear };
  const created = createdGlobals(script);
  for (const [name, uses] of script.globals) {
    if (created.has(name) || SCRIPT_GLOBALS.has(name) || isBuiltIn(name)) continue;
    const roles = new Set(uses.map(({ identifier }) => roleOf(script, identifier).as));
    if (roles.has('url')) known.set(name, { kind: 'url' });
    else if (roles.has('table') || roles.has('indexed'))
      known.set(name, { kind: 'table', table: SOURCE_ALIAS.test(name) ? SOURCE : name, access: 'rw' });
    else unclear.push(name);
  }
  return { known, unclear };
}
