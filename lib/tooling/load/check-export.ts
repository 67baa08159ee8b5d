import { checkScript, type Finding } from '../check/check.ts';
import type { Bindings } from '../check/names.ts';
import { parseScript } from '../check/parse.ts';
import type { Keyspace } from '../../core/spec/spec.ts';
import { keyspaceName, STRICT, type ExportedFunction } from './export.ts';

/** Checks one function of an export. Findings name the file as `file#appname`, and their lines are those of `appcode`. */
export function checkExport(path: string, fn: ExportedFunction): Finding[] {
  const file = `${path}#${fn.name}`;
  const bindings: Bindings = Object.fromEntries([
    ...Object.entries(fn.tables).map(([alias, { access }]) => [alias, { kind: 'table', access }] as const),
    ...Object.keys(fn.urls).map((alias) => [alias, { kind: 'url' }] as const),
    ...Object.keys(fn.constants).map((alias) => [alias, { kind: 'constant' }] as const),
  ]);
  const added = fn.source.startsWith(STRICT) ? STRICT.length : 0;
  return [...wildcards(file, fn), ...checkScript(fn.source, { file, bindings })]
    .map((finding) =>
      finding.line === 1 ? { ...finding, column: Math.max(1, finding.column - added) } : finding,
    )
    .sort((a, b) => a.line - b.line || a.column - b.column);
}

function* wildcards(file: string, fn: ExportedFunction): Iterable<Finding> {
  if (isWildcard(fn.keyspace)) {
    const message = `The source is the wildcard keyspace ${keyspaceName(fn.keyspace)}, and a function listens to one table.`;
    yield {
      file,
      line: 1,
      column: 1,
      severity: 'error',
      message,
      remedy: 'Name one collection, and deploy one function for each.',
    };
  }
  const tables = Object.entries(fn.tables).filter(([, { keyspace }]) => isWildcard(keyspace));
  const script = tables.length > 0 ? parseScript(fn.source).script : undefined;
  for (const [alias, { keyspace }] of tables) {
    const { line = 1, column = 0 } = script?.usesOf(alias)[0]?.identifier.loc?.start ?? {};
    const message = `${alias} is bound to the wildcard keyspace ${keyspaceName(keyspace)}, and a binding is one table.`;
    yield {
      file,
      line,
      column: column + 1,
      severity: 'error',
      message,
      remedy: 'Add one binding for each collection that the script uses.',
    };
  }
}

function isWildcard(keyspace: Keyspace): boolean {
  return Object.values(keyspace).includes('*');
}
