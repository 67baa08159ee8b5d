import type { BindingSpec, BindingSpecs, Keyspace, UrlBinding } from '../../core/spec/spec.ts';
import type { ExportedAuth, ExportedUrl } from './export-url.ts';
import type { ExportedFunction } from './export.ts';

/** An export speaks of Couchbase's keyspaces and of credentials. This says what takes their place. */
export interface ExportMapping {
  /** The name of the table for a keyspace. */
  tableFor(keyspace: Keyspace): string;
  /** The id of the secret for a URL binding. Without one, its requests carry no credentials. */
  secretFor(auth: ExportedAuth, alias: string): string | undefined;
  /** Whether to leave a binding out. It then needs no table and no secret. */
  omits?(alias: string): boolean;
}

/** The bindings of an exported function: first its tables, then its URLs, then its constants. */
export function exportBindings(fn: ExportedFunction, mapping: ExportMapping): BindingSpecs {
  const kept = <T>(byAlias: Record<string, T>): [string, T][] =>
    Object.entries(byAlias).filter(([alias]) => !mapping.omits?.(alias));

  const bindings = new Map<string, BindingSpec>();
  for (const [alias, { keyspace, access }] of kept(fn.tables))
    bindings.set(alias, { kind: 'table', table: mapping.tableFor(keyspace), access });
  for (const [alias, url] of kept(fn.urls)) bindings.set(alias, urlBinding(alias, url, mapping));
  for (const [alias, value] of kept(fn.constants)) bindings.set(alias, { kind: 'constant', value });
  return Object.fromEntries(bindings);
}

function urlBinding(alias: string, { url, auth, cookies }: ExportedUrl, mapping: ExportMapping): UrlBinding {
  const secret = auth && mapping.secretFor(auth, alias);
  if (!auth || secret === undefined) return { kind: 'url', url, cookies };
  return { kind: 'url', url, auth: { scheme: auth.scheme, secret }, cookies };
}
