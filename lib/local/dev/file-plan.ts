import { parse } from 'node:path';
import { loadEntry, pickFunction } from '../../tooling/load/entry.ts';
import { keyspaceName } from '../../tooling/load/export.ts';
import { SOURCE, tableName } from '../simulator/table-names.ts';
import type { DevPlan, PlannedFunction } from './plan.ts';

/** The functions in one file, or `only` the one of that name. Only an export can have several. */
export function filePlan(file: string, only?: string): DevPlan {
  const entry = loadEntry(file);
  if (entry.kind !== 'export') {
    const name = functionName(parse(file).name);
    return { tables: [], functions: [{ name, entry: file, source: SOURCE }] };
  }

  const names = only === undefined ? entry.functions.map(({ name }) => name) : [only];
  const functions = names.map((name): PlannedFunction => {
    const { keyspace } = pickFunction(entry, name);
    // Several functions may listen to different keyspaces, so none of their tables can be called `source`.
    const source = names.length > 1 ? tableName(keyspaceName(keyspace)) : SOURCE;
    return { name: functionName(name), entry: file, function: name, source };
  });
  return { tables: [], functions };
}

function functionName(text: string): string {
  return text.replace(/[^\p{L}\p{N}_-]+/gu, '-');
}
