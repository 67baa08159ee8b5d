// Works out from a function's code what the engine must know before the first call. Every doubt is settled toward
// the answer that is safe and slower. The analysis expects code that is written to work, not to deceive it: a name
// that is put together at run time to reach `Function`, for instance, goes unnoticed.
import type { BindingSpecs, CodeTraits } from '../../core/spec/spec.ts';
import type { Definition } from '../../runtimes/module/define.ts';
import type { CodeEffects, Effect } from './effects.ts';
import { definitionEffects, moduleFileEffects } from './module.ts';
import { scriptEffects } from './script.ts';

export type CodeToAnalyse =
  | { readonly kind: 'script'; readonly source: string }
  | { readonly kind: 'module'; readonly file: string }
  | { readonly kind: 'definition'; readonly definition: Definition };

export interface TraitsInput {
  readonly code: CodeToAnalyse;
  readonly bindings: BindingSpecs;
  readonly sourceTable: string;
  /** Gives equal texts for two names of one table. By default a table has only one name. */
  readonly identityOf?: (table: string) => string;
}

interface TableAccess {
  readonly binding: string;
  readonly table: string;
  readonly writable: boolean;
}

export function codeTraits(input: TraitsInput): CodeTraits {
  const { identityOf = (table) => table } = input;
  const effects = effectsOf(input, identityOf);
  const accesses = tableAccesses(input, effects);

  const tables = new Map<string, { readonly name: string; readonly effects: Set<Effect> }>();
  for (const { binding, table, writable } of accesses) {
    const known = tables.get(identityOf(table)) ?? { name: table, effects: new Set() };
    tables.set(identityOf(table), known);
    for (const effect of effects.inCalls(binding)) {
      if (writable || effect === 'read') known.effects.add(effect);
    }
  }

  return {
    statefulTables: [...tables.values()].filter((table) => isStateful(table.effects)).map(({ name }) => name),
    mayHaveOwnClients: effects.mayHaveOwnClients,
    usesWholeDocument: effects.usesWholeDocument,
    readsTotals: accesses.some(
      ({ binding, writable }) => writable && effects.anywhere(binding).includes('total'),
    ),
  };
}

function effectsOf(
  { code, bindings, sourceTable }: TraitsInput,
  identityOf: (table: string) => string,
): CodeEffects {
  if (code.kind === 'module') return moduleFileEffects(code.file);
  if (code.kind === 'definition') return definitionEffects(code.definition);
  const isSource = (name: string): boolean => {
    const binding = bindings[name];
    return binding?.kind === 'table' && identityOf(binding.table) === identityOf(sourceTable);
  };
  return scriptEffects(code.source, { names: new Set(Object.keys(bindings)), isSource });
}

/** They are sorted by the binding's name, because at synth a table's name may be a token with an arbitrary number. */
function tableAccesses({ code, bindings, sourceTable }: TraitsInput, effects: CodeEffects): TableAccess[] {
  const all: BindingSpecs =
    code.kind === 'script'
      ? bindings
      : { ...bindings, source: { kind: 'table', table: sourceTable, access: 'rw' } };
  const accesses: TableAccess[] = [];
  for (const [binding, spec] of Object.entries(all)) {
    if (spec.kind !== 'table') continue;
    const writable = spec.access === 'rw' && !effects.isDeclaredReadOnly(binding);
    accesses.push({ binding, table: spec.table, writable });
  }
  return accesses.sort((a, b) => (a.binding < b.binding ? -1 : 1));
}

function isStateful(effects: ReadonlySet<Effect>): boolean {
  return effects.has('atomic') || (effects.has('read') && effects.has('write'));
}
