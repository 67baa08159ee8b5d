import { parse, tokenizer } from 'acorn';
import type { Position, Program } from 'estree';
import type { Problem } from './finding.ts';
import { findInlineSql, SQL_KEYWORD, type Statement } from './inline-sql.ts';
import { ParsedScript } from './parsed-script.ts';
import { ASYNC, MODULES, SQL } from './unsupported.ts';

export interface Parsed {
  /** Absent when the script cannot be checked any further. */
  readonly script?: ParsedScript;
  readonly problems: Problem[];
}

/** Acorn adds the place to its syntax errors, as an offset and as a line and column. */
interface AcornError extends SyntaxError {
  readonly pos: number;
  readonly loc: Position;
}

// Acorn gives its errors no code, so its wording is all that tells these two from other syntax errors.
const ACORN_OUT_OF_STACK = /stack space/;
const ACORN_MODULE_SYNTAX = /^'import' and 'export'|'import\.meta'/;

/** Parses a script. Inline SQL++ is reported and blanked out, so that the rest of the script is still checked. */
export function parseScript(source: string): Parsed {
  const parsed = parseJavaScript(source);
  const statements = parsed.script ? sqlThatParses(source, parsed.script) : findInlineSql(source);
  if (statements.length === 0) return parsed;
  return {
    script: parseJavaScript(blankOut(statements, source)).script,
    problems: statements.map(({ at }) => ({ at, severity: 'error', ...SQL })),
  };
}

/** Parses JavaScript as an ES module. The result is undefined if it is none, or is nested too deeply. */
export function parseModule(source: string): ParsedScript | undefined {
  try {
    const program = parse(source, { ecmaVersion: 'latest', sourceType: 'module', ranges: true });
    return new ParsedScript(program as Program);
  } catch (error) {
    if (error instanceof SyntaxError || isOutOfStack(error)) return undefined;
    throw error;
  }
}

/** The text of each token up to the first that cannot be read. Strings keep their quotes. */
export function* tokenTexts(source: string): Iterable<string> {
  try {
    for (const { start, end } of tokenizer(source, { ecmaVersion: 'latest' })) yield source.slice(start, end);
  } catch {
    // The check reports the syntax error, with its place.
  }
}

function parseJavaScript(source: string): Parsed {
  try {
    const program = parse(source, { ecmaVersion: 'latest', locations: true, ranges: true });
    return { script: new ParsedScript(program as Program), problems: [] };
  } catch (error) {
    if (isOutOfStack(error)) {
      const message = 'The script is nested too deeply to be checked.';
      return { problems: [{ severity: 'warning', message, remedy: 'Split its longest expression.' }] };
    }
    if (!(error instanceof SyntaxError)) throw error;
    return { problems: [syntaxProblem(source, error as AcornError)] };
  }
}

function isOutOfStack(error: unknown): boolean {
  if (error instanceof RangeError) return true;
  return error instanceof SyntaxError && ACORN_OUT_OF_STACK.test(error.message);
}

function syntaxProblem(source: string, { message, pos, loc }: AcornError): Problem {
  const place = { at: loc, severity: 'error' } as const;
  if (ACORN_MODULE_SYNTAX.test(message)) return { ...place, ...MODULES };
  const before = source.slice(Math.max(0, pos - 80), pos);
  if (/\bawait\s+$/.test(before) || source.startsWith('await ', pos)) return { ...place, ...ASYNC };
  if (source.slice(pos).trim() === '') {
    return {
      ...place,
      message: 'Syntax error: the script ends too early.',
      remedy: 'Close the bracket or brace that is still open.',
    };
  }
  return {
    ...place,
    message: `Syntax error: ${message.replace(/ \(\d+:\d+\)$/, '')}.`,
    remedy: 'Correct the JavaScript at or just before this place.',
  };
}

/**
 * Finds SQL++ in a script that has parsed. With line breaks in the right places, a statement is valid
 * JavaScript, in which its first keyword looks like an undeclared name.
 */
function sqlThatParses(source: string, script: ParsedScript): Statement[] {
  const keywords = [...script.globals.keys()].filter((name) => SQL_KEYWORD.test(name));
  if (keywords.length === 0) return [];
  const uses = keywords.flatMap((name) => script.usesOf(name));
  const starts = new Set(uses.map(({ identifier }) => identifier.range?.[0]));
  return findInlineSql(source).filter(({ start }) => starts.has(start));
}

/** Replaces each statement with `0` and spaces, so that the rest of the script keeps its lines and columns. */
function blankOut(statements: readonly Statement[], source: string): string {
  let text = '';
  for (const { start, end } of statements) {
    const before = source.slice(text.length, start);
    const padding = source.slice(start + 1, end).replace(/./g, ' ');
    text += `${before}0${padding}`;
  }
  return text + source.slice(text.length);
}
