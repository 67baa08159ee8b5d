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
  /** When the bindings are left out, any name that the script does not declare is assumed to be one. */
  readonly bindings?: Bindings;
}

/** Lists a script's findings in line order. An error will stop the script from working, and a warning may. */
export function checkScript(source: string, { file, bindings }: CheckScriptOptions): Finding[] {
  const { script, problems } = parseScript(source.replace(/^\uFEFF/, ''));
  const ruleProblems = script ? applyRules(script, bindings) : [];
  return [...problems, ...ruleProblems]
    .map(({ at, ...problem }) => ({ file, line: at?.line ?? 1, column: (at?.column ?? 0) + 1, ...problem }))
    .sort((a, b) => a.line - b.line || a.column - b.column);
}

/** Throws one `UserError` that lists every error, or else returns the warnings. */
export function assertScript(source: string, options: CheckScriptOptions): Finding[] {
  return assertFindings(checkScript(source, options));
}

/** Does the same as `assertScript` for findings that the caller already has, such as those of an export. */
export function assertFindings(findings: Finding[]): Finding[] {
  const errors = findings.filter(({ severity }) => severity === 'error');
  if (errors.length > 0) throw new UserError(errors.map(formatFinding).join('\n'));
  return findings;
}

function applyRules(script: ParsedScript, bindings: Bindings | undefined): Problem[] {
  return [
    ...missingHandlers(script),
    ...bindingNameProblems(script, bindings ?? {}),
    ...unsupportedFeatures(script),
    ...globalUses(script, bindings),
    ...mutableState(script),
    ...capitalisedReasons(script),
  ];
}
