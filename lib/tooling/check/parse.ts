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

/** Inline SQL++ is reported and cut out, so that the rest of the script is still checked. */
export function parseScript(source: string): Parsed {
  const parsed = parseJavaScript(source);
  const statements = parsed.script ? sqlThatParses(source, parsed.script) : findInlineSql(source);
  if (statements.length === 0) return parsed;
  return {
    script: parseJavaScript(without(statements, source)).script,
    problems: statements.map(({ at }) => ({ at, severity: 'error', ...SQL })),
  };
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
    if (
      error instanceof RangeError ||
      (error instanceof SyntaxError && error.message.includes('stack space'))
    ) {
      const message = 'The script is nested too deeply to be checked.';
      return { problems: [{ severity: 'warning', message, remedy: 'Split its longest expression.' }] };
    }
    if (!(error instanceof SyntaxError)) throw error;
    return { problems: [syntaxProblem(source, error as SyntaxError & { pos: number; loc: Position })] };
  }
}

function syntaxProblem(
  source: string,
  { message, pos, loc }: SyntaxError & { pos: number; loc: Position },
): Problem {
  const place = { at: loc, severity: 'error' } as const;
  if (/^'import' and 'export'|'import\.meta'/.test(message)) return { ...place, ...MODULES };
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

/** With a line break in the right places, SQL++ is valid JavaScript that uses undeclared names. */
function sqlThatParses(source: string, script: ParsedScript): Statement[] {
  const keywords = [...script.globals].filter(([name]) => SQL_KEYWORD.test(name));
  const starts = new Set(keywords.flatMap(([, uses]) => uses.map(({ identifier }) => identifier.range![0])));
  return starts.size === 0 ? [] : findInlineSql(source).filter(({ start }) => starts.has(start));
}

function without(statements: readonly Statement[], source: string): string {
  let text = '';
  for (const { start, end } of statements) {
    text += `${source.slice(text.length, start)}0${source.slice(start + 1, end).replace(/./g, ' ')}`;
  }
  return text + source.slice(text.length);
}
