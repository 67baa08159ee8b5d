import type { Node, Position } from 'estree';

export interface Finding {
  readonly file: string;
  /** From 1, as is the column. A finding about the whole script is at line 1. */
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

/** A finding as a rule makes it, with the parser's position. */
export interface Problem extends Advice, Pick<Finding, 'severity'> {
  readonly at?: Position;
}

export function problem(severity: Finding['severity'], node: Node | undefined, advice: Advice): Problem {
  return { at: node?.loc?.start, severity, ...advice };
}
