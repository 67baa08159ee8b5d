import { createdGlobals, usageOf } from '../../tooling/check/global-uses.ts';
import { isBuiltIn, SCRIPT_GLOBALS } from '../../tooling/check/names.ts';
import { parseScript } from '../../tooling/check/parse.ts';
import { keyspaceName, pickFunction, type Entry, type ExportedFunction } from '../../tooling/load/entry.ts';
import type { BindingSpec, Keyspace, UrlAuth } from '../../core/spec/spec.ts';
import { SOURCE } from '../simulator/prepare.ts';
import { declarationOf } from './declaration.ts';

/** A binding, as far as the function's own file or template tells. */
export type InferredBinding =
  | { readonly kind: 'table'; readonly table: string; readonly access: 'r' | 'rw' }
  | { readonly kind: 'constant'; readonly value?: unknown }
  | {
      readonly kind: 'url';
      readonly url?: string;
      readonly cookies?: boolean;
      readonly scheme?: UrlAuth['scheme'];
      readonly hasSecret?: boolean;
    };

export interface InferredBindings {
  readonly known: ReadonlyMap<string, InferredBinding>;
  /** Names that a script neither declares nor uses in a way that shows what they are. */
  readonly unclear: readonly string[];
}

/** Couchbase's manual binds the source as `src`, `src_col` or `src_bkt`. */
const SOURCE_ALIAS = /^(src|source)($|_|[A-Z])/;

/** An export's tables are named after their keyspaces, except that of the source, which is `source`. */
export async function needsOf(
  entry: Entry,
  name: string | undefined,
  source = SOURCE,
): Promise<InferredBindings> {
  if (entry.kind === 'script') return scriptNeeds(entry.source);
  if (entry.kind === 'export') return exportNeeds(pickFunction(entry, name), source);
  const declared = Object.entries((await declarationOf(entry.file)).bindings ?? {}).map(
    ([name, { kind }]): [string, InferredBinding] =>
      kind === 'url' || kind === 'constant'
        ? [name, { kind }]
        : [name, { kind: 'table', table: name, access: kind === 'table' ? 'r' : 'rw' }],
  );
  return { known: new Map(declared), unclear: [] };
}

export function specNeeds(bindings: Readonly<Record<string, BindingSpec>>): InferredBindings {
  const needs = Object.entries(bindings).map(([name, binding]): [string, InferredBinding] => [
    name,
    binding.kind === 'url' ? { ...binding, scheme: binding.auth?.scheme } : binding,
  ]);
  return { known: new Map(needs), unclear: [] };
}

function exportNeeds(
  { keyspace: own, tables, urls, constants }: ExportedFunction,
  source: string,
): InferredBindings {
  const tableOf = (keyspace: Keyspace): string =>
    keyspaceName(keyspace) === keyspaceName(own) ? source : keyspaceName(keyspace);
  const known = new Map<string, InferredBinding>();
  for (const [name, { keyspace, access }] of Object.entries(tables))
    known.set(name, { kind: 'table', table: tableOf(keyspace), access });
  for (const [name, { url, cookies, auth }] of Object.entries(urls))
    known.set(name, { kind: 'url', url, cookies, scheme: auth?.scheme, hasSecret: !!auth?.secretValue });
  for (const [name, value] of Object.entries(constants)) known.set(name, { kind: 'constant', value });
  return { known, unclear: [] };
}

function scriptNeeds(source: string): InferredBindings {
  const [known, unclear] = [new Map<string, InferredBinding>(), [] as string[]];
  const { script } = parseScript(source);
  if (!script) return { known, unclear };
  const created = createdGlobals(script);
  for (const [name, uses] of script.globals) {
    if (created.has(name) || SCRIPT_GLOBALS.has(name) || isBuiltIn(name)) continue;
    const usages = new Set(uses.map(({ identifier }) => usageOf(script, identifier).as));
    if (usages.has('url')) known.set(name, { kind: 'url' });
    else if (usages.has('table') || usages.has('indexed'))
      known.set(name, { kind: 'table', table: SOURCE_ALIAS.test(name) ? SOURCE : name, access: 'rw' });
    else unclear.push(name);
  }
  return { known, unclear };
}
