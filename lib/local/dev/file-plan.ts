import { parse } from 'node:path';
import { keyspaceName, loadEntry, pickFunction } from '../../tooling/load/entry.ts';
import { SOURCE, tableName } from '../simulator/prepare.ts';
import { needsOf } from './inferred-bindings.ts';
import type { DevPlan, PlannedFunction } from './plan.ts';

/** The functions in one file. Only an export can have several, and then no table can be called `source`. */
export function filePlan(file: string, only?: string): DevPlan {
  const entry = loadEntry(file);
  const planned = (name: string, source: string, exported?: string): PlannedFunction => ({
    name: name.replace(/[^\p{L}\p{N}_-]+/gu, '-'),
    entry: file,
    function: exported,
    source,
    needs: (saved) => needsOf(saved, exported, source),
  });
  if (entry.kind !== 'export') return { tables: [], functions: [planned(parse(file).name, SOURCE)] };
  const names = only === undefined ? entry.functions.map(({ name }) => name) : [only];
  const functions = names
    .map((name) => pickFunction(entry, name))
    .map(({ name, keyspace }) =>
      planned(name, names.length > 1 ? tableName(keyspaceName(keyspace)) : SOURCE, name),
    );
  return { tables: [], functions };
}
