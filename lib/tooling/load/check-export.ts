import type { Keyspace } from '../../core/spec/spec.ts';
import { checkScript, type Finding } from '../check/check.ts';
import { parseScript } from '../check/parse.ts';
import { exportedScript } from './entry.ts';
import { exportBindings } from './export-bindings.ts';
import { keyspaceName, STRICT, type ExportedFunction } from './export.ts';

/** Checks one function of an export, with its own bindings. The findings' lines and columns are those of `appcode`. */
export function checkExport(path: string, fn: ExportedFunction): Finding[] {
  const { file, source } = exportedScript(path, fn);
  const bindings = exportBindings(fn, { tableFor: keyspaceName, secretFor: () => undefined });
  const findings = [
    ...wildcardSource(file, fn),
    ...wildcardBindings(file, fn),
    ...checkScript(source, { file, bindings }),
  ];
  return findings
    .map((finding) => positionInAppcode(finding, source))
    .sort((a, b) => a.line - b.line || a.column - b.column);
}

/** The strict mode directive is put before `appcode` on its first line, and shifts that line's columns. */
function positionInAppcode(finding: Finding, source: string): Finding {
  if (finding.line !== 1 || !source.startsWith(STRICT)) return finding;
  return { ...finding, column: Math.max(1, finding.column - STRICT.length) };
}

function* wildcardSource(file: string, { keyspace }: ExportedFunction): Iterable<Finding> {
  if (!isWildcard(keyspace)) return;
  yield {
    file,
    line: 1,
    column: 1,
    severity: 'error',
    message: `The source is the wildcard keyspace ${keyspaceName(keyspace)}, and a function listens to one table.`,
    remedy: 'Name one collection, and deploy one function for each.',
  };
}

function* wildcardBindings(file: string, fn: ExportedFunction): Iterable<Finding> {
  const wildcards = Object.entries(fn.tables).filter(([, { keyspace }]) => isWildcard(keyspace));
  if (wildcards.length === 0) return;
  const { script } = parseScript(fn.source);
  for (const [alias, { keyspace }] of wildcards) {
    const firstUse = script?.usesOf(alias)[0]?.identifier.loc?.start;
    yield {
      file,
      line: firstUse?.line ?? 1,
      column: (firstUse?.column ?? 0) + 1,
      severity: 'error',
      message: `${alias} is bound to the wildcard keyspace ${keyspaceName(keyspace)}, and a binding is one table.`,
      remedy: 'Add one binding for each collection that the script uses.',
    };
  }
}

function isWildcard(keyspace: Keyspace): boolean {
  return Object.values(keyspace).includes('*');
}
