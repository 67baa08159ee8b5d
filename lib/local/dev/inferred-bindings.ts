import { pickFunction, type Entry } from '../../tooling/load/entry.ts';
import { exportBindings } from '../../tooling/load/export-bindings.ts';
import {
  inferModuleBindings,
  inferScriptBindings,
  type InferredBindings,
} from '../../tooling/load/infer-bindings.ts';
import type { LocalSecrets } from '../simulator/secrets.ts';
import { tableForKeyspace } from '../simulator/table-names.ts';
import { declarationOf } from './declaration.ts';
import type { PlannedFunction } from './plan.ts';

/** The id for credentials that Couchbase masked. No secret has it, so `bind` asks the user for them. */
const MASKED_SECRET = 'masked';

/**
 * The bindings of a function before the command line has its say: those of its template, or else those that its file
 * calls for. The credentials in an export are added to `secrets`.
 */
export async function inferBindings(
  entry: Entry,
  planned: Pick<PlannedFunction, 'function' | 'source' | 'bindings'>,
  secrets: LocalSecrets,
): Promise<InferredBindings> {
  if (planned.bindings) return new Map(Object.entries(planned.bindings));
  if (entry.kind === 'script') return inferScriptBindings(entry.source, planned.source);
  if (entry.kind === 'module') return inferModuleBindings(await declarationOf(entry.file));

  const fn = pickFunction(entry, planned.function);
  const bindings = exportBindings(fn, {
    tableFor: (keyspace) => tableForKeyspace(fn, keyspace, planned.source),
    secretFor: ({ secretValue }) => (secretValue === undefined ? MASKED_SECRET : secrets.add(secretValue)),
  });
  return new Map(Object.entries(bindings));
}
