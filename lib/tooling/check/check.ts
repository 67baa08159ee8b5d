import { UserError } from '../../core/errors.ts';
import { capitalisedReasons } from './deploy-reason.ts';
import { formatFinding, type Finding, type Problem } from './finding.ts';
import { globalUses } from './global-uses.ts';
import { missingHandlers } from './handlers.ts';
import { bindingNameProblems, type Bindings } from './names.ts';
import { parseScript } from './parse.ts';
import type { ParsedScript } from './parsed-script.ts';
import { mutableState } from './state.ts';
import { unsupportedFeatures } from './unsupported.ts';

export { formatFinding, type Finding } from './finding.ts';
export { checkBindingNames } from './names.ts';

export interface CheckScriptOptions {
  readonly file: string;
  /** Without them, any name that the script does not declare may be a binding. */
  readonly bindings?: Bindings;
}

/** Says what will keep a script from running (errors) and what may (warnings), in the order of its lines. */
export function checkScript(source: string, { file, bindings }: CheckScriptOptions): Finding[] {
  const { script, problems } = parseScript(source.replace(/^\uFEFF/, ''));
  return [...problems, ...(script ? inspect(script, bindings) : [])]
    .map(({ at, ...problem }) => ({ file, line: at?.line ?? 1, column: (at?.column ?? 0) + 1, ...problem }))
    .sort((a, b) => a.line - b.line || a.column - b.column);
}

/** Throws one `UserError` that lists every error, or else returns the warnings. */
export function assertScript(source: string, options: CheckScriptOptions): Finding[] {
  return assertFindings(checkScript(source, options));
}

/** As `assertScript`, for findings already made, such as an export's. */
export function assertFindings(findings: Finding[]): Finding[] {
  const errors = findings.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new UserError(errors.map(formatFinding).join('\n'));
  return findings;
}

function inspect(script: ParsedScript, bindings: Bindings | undefined): Problem[] {
  return [
    ...missingHandlers(script),
    ...bindingNameProblems(script, bindings ?? {}),
    ...unsupportedFeatures(script),
    ...globalUses(script, bindings),
    ...mutableState(script),
    ...capitalisedReasons(script),
  ];
}
