// How tables are named in local mode.
import type { BindingSpecs, Keyspace } from '../../core/spec/spec.ts';
import { keyspaceName, type ExportedFunction } from '../../tooling/load/export.ts';

/** The table that a function listens to, unless a template or an export with several functions names it. */
export const SOURCE = 'source';

const MIN_NAME_LENGTH = 3;

/** Turns any name into one that DynamoDB accepts, so that the user need not know its rules. */
export function tableName(name: string): string {
  const escaped = name.replace(/[^\w.-]/gu, (character) => `-${character.codePointAt(0)}-`);
  return escaped.padEnd(MIN_NAME_LENGTH, '_');
}

/** An export's tables are named after their keyspaces, except the one that the function listens to. */
export function tableForKeyspace(fn: ExportedFunction, keyspace: Keyspace, source = SOURCE): string {
  const name = keyspaceName(keyspace);
  return name === keyspaceName(fn.keyspace) ? source : tableName(name);
}

/** Finds a table of an export by the full name of its keyspace, or by a short name that is unambiguous. */
export function keyspaceTable(fn: ExportedFunction | undefined, name: string): string | undefined {
  if (!fn) return undefined;
  const keyspaces = [fn.keyspace, ...Object.values(fn.tables).map(({ keyspace }) => keyspace)];
  const exact = keyspaces.find((keyspace) => keyspaceName(keyspace) === name);
  if (exact) return tableForKeyspace(fn, exact);

  const [first, ...others] = keyspaces.filter((keyspace) => shortName(keyspace) === name);
  if (!first || others.some((other) => keyspaceName(other) !== keyspaceName(first))) return undefined;
  return tableForKeyspace(fn, first);
}

/** The table of each table binding, by the binding's name. */
export function boundTables(bindings: BindingSpecs): Record<string, string> {
  const tables: Record<string, string> = {};
  for (const [name, binding] of Object.entries(bindings))
    if (binding.kind === 'table') tables[name] = binding.table;
  return tables;
}

function shortName({ bucket_name, collection_name }: Keyspace): string {
  return collection_name === '_default' ? bucket_name : collection_name;
}
