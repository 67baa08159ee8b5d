import { checkScript, formatFinding, type Finding } from '../tooling/check/check.ts';
import { checkExport } from '../tooling/load/check-export.ts';
import { loadEntry } from '../tooling/load/entry.ts';
import { UserError } from '../core/errors.ts';
import { counted } from './format.ts';
import { print, printJson } from './terminal.ts';

export interface CheckOptions {
  readonly json?: boolean;
}

interface Verdict {
  readonly file: string;
  readonly ok: boolean;
  readonly findings: readonly Finding[];
  /** Why the file could not be checked at all. */
  readonly error?: string;
}

export async function check(files: readonly string[], { json }: CheckOptions): Promise<void> {
  const verdicts: Verdict[] = [];
  for (const file of files) verdicts.push(await verdictOn(file));
  if (json) printJson(verdicts);
  else print(...verdicts.flatMap(describe));
  if (!verdicts.every(({ ok }) => ok)) process.exitCode = 1;
}

async function verdictOn(file: string): Promise<Verdict> {
  try {
    const findings = await findingsIn(file);
    return { file, ok: findings.every(({ severity }) => severity !== 'error'), findings };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { file, ok: false, findings: [], error: error.message };
  }
}

async function findingsIn(file: string): Promise<Finding[]> {
  const entry = loadEntry(file);
  if (entry.kind === 'script') return checkScript(entry.source, { file });
  if (entry.kind === 'export') return entry.functions.flatMap((fn) => checkExport(file, fn));
  // A module has no findings. Importing it either succeeds or throws.
  const { declarationOf } = await import('../local/dev/declaration.ts');
  await declarationOf(file);
  return [];
}

function describe({ file, findings, error }: Verdict): string[] {
  if (error !== undefined) return [error];
  return [...findings.map(formatFinding), `${file}: ${summarise(findings)}`];
}

function summarise(findings: readonly Finding[]): string {
  const errors = findings.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) return `will not run, with ${counted(errors.length, 'error')}`;
  return findings.length > 0 ? `ok, with ${counted(findings.length, 'warning')}` : 'ok';
}
