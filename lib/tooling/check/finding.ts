import type { Node, Position } from 'estree';

export interface Finding {
  readonly file: string;
  /** Lines and columns count from 1. A finding about the whole script is at line 1. */
  readonly line: number;
  readonly column: number;
  readonly severity: 'error' | 'warning';
  readonly message: string;
  readonly remedy: string;
}

export function formatFinding({ file, line, column, severity, message, remedy }: Finding): string {
  return `${file}:${line}:${column}: ${severity}: ${message} ${remedy}`;
}

export type Advice = Pick<Finding, 'message' | 'remedy'>;

/** What a rule reports. `checkScript` turns it into a finding by adding the file, line and column. */
export interface Problem extends Advice, Pick<Finding, 'severity'> {
  readonly at?: Position;
}

export function problem(severity: Finding['severity'], node: Node | undefined, advice: Advice): Problem {
  return { at: node?.loc?.start, severity, ...advice };
}
