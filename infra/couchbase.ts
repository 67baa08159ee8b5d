import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { assertFindings } from '../lib/tooling/check/check.ts';
import {
  checkExport,
  keyspaceName,
  loadEntry,
  pickFunction,
  type ExportedFunction,
} from '../lib/tooling/load/entry.ts';
import { UserError } from '../lib/core/errors.ts';
import type { Keyspace } from '../lib/core/spec/spec.ts';
import { Binding } from './binding.ts';
import type { CouchbaseExportProps, EventingFunctionProps } from './props.ts';

/** The key under which `fromCouchbaseExport` hands the constructor what it has read. */
export const EXPORTED = Symbol('exported');

export type ExportedProps = EventingFunctionProps & { readonly [EXPORTED]?: ExportedFunction };

/** Turns an export, and the tables and secrets that stand in for Couchbase's, into the construct's props. */
export function exportedProps(props: CouchbaseExportProps): ExportedProps {
  const { file, function: name, tables, secrets = {}, bindings: replaced = {}, ...options } = props;
  const entry = loadEntry(file);
  if (entry.kind !== 'export')
    throw new UserError(`${file} is not a Couchbase export. Give it to new EventingFunction() as "entry".`);
  const fn = pickFunction(entry, name);
  if (!props.bindings) assertFindings(checkExport(file, fn));
  const tableFor = tableFinder(file, fn, { ...tables });
  const kept = <T>(of: Record<string, T>): [string, T][] =>
    Object.entries(of).filter(([alias]) => !Object.hasOwn(replaced, alias));

  const stray = Object.keys(secrets).find((alias) => !fn.urls[alias]?.auth);
  if (stray !== undefined)
    throw new UserError(
      `"secrets" has ${stray}, but ${file} has no URL binding of that alias that authenticates. Remove it.`,
    );
  const bindings: Record<string, Binding> = { ...replaced };
  for (const [alias, value] of kept(fn.constants)) bindings[alias] = Binding.constant(value);
  for (const [alias, { keyspace, access }] of kept(fn.tables))
    bindings[alias] =
      access === 'r' ? Binding.readOnly(tableFor(keyspace)) : Binding.readWrite(tableFor(keyspace));
  for (const [alias, { url, cookies, auth }] of kept(fn.urls)) {
    if (auth && !secrets[alias]) {
      const content = auth.scheme === 'bearer' ? 'the token' : 'JSON with "username" and "password"';
      throw new UserError(
        `The URL binding ${alias} of ${file} uses ${auth.scheme} authentication, and credentials cannot go in a template. Put ${content} in Secrets Manager, and pass secrets: { ${alias}: secret }.`,
      );
    }
    bindings[alias] = Binding.url(url, { cookies, ...(auth && { [auth.scheme]: secrets[alias] }) });
  }
  return { ...options, entry: file, source: tableFor(fn.keyspace), bindings, [EXPORTED]: fn };
}

function tableFinder(
  file: string,
  fn: ExportedFunction,
  tables: Readonly<Record<string, ITable>>,
): (keyspace: Keyspace) => ITable {
  const aliased: [string, Keyspace][] = [
    ['source', fn.keyspace],
    ...Object.entries(fn.tables).map(([alias, { keyspace }]): [string, Keyspace] => [alias, keyspace]),
  ];
  const names = (matches: (alias: string, keyspace: Keyspace) => boolean): string[] => [
    ...new Set(aliased.filter((each) => matches(...each)).map(([, keyspace]) => keyspaceName(keyspace))),
  ];
  const found = new Map<string, ITable>();
  for (const [key, table] of Object.entries(tables)) {
    const exact = names((alias, keyspace) => key === alias || key === keyspaceName(keyspace));
    const [name, other] =
      exact.length > 0 ? exact : names((_, each) => key === each.collection_name || key === each.bucket_name);
    if (name === undefined || other !== undefined) {
      throw new UserError(
        `"tables" has the key "${key}", which names ${other ? 'several keyspaces' : 'no keyspace'} of ${file}. Use one of ${names(() => true).join(', ')}.`,
      );
    }
    if ((found.get(name) ?? table) !== table)
      throw new UserError(`"tables" gives two different tables for the keyspace ${name}. Keep one.`);
    found.set(name, table);
  }
  return (keyspace) => {
    const name = keyspaceName(keyspace);
    const table = found.get(name);
    if (table) return table;
    throw new UserError(`${file} uses the keyspace ${name}. Give its table: tables: { '${name}': table }.`);
  };
}
