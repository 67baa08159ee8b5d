import { tokenizer, tokTypes } from 'acorn';
import type { Position } from 'estree';

export interface Statement {
  readonly at: Position;
  readonly start: number;
  readonly end: number;
}

interface Word extends Statement {
  /** The token in lower case. A string or regular expression becomes `"`, so that its content is never matched. */
  readonly text: string;
}

export const SQL_KEYWORD =
  /^(select|insert|upsert|merge|update|delete|from|with|create|drop|alter|build|explain|advise|prepare|execute|infer|grant|revoke|begin|start)$/i;

const NAME = '(?!(?:in|of|instanceof) )[\\p{L}_$`][^ ]*';
/** The ways in which a statement can begin. They are matched against its words, each followed by one space. */
const SHAPES = new RegExp(
  `^(?:${[
    `select (?:${NAME} |["\\d]|\\* (?:from|,) |[-([{].* from ${NAME})`,
    '(?:insert|upsert|merge) into ',
    `delete from ${NAME}`,
    `update ${NAME} (?:.* )?(?:set|unset) `,
    `from ${NAME} (?:.* )?select `,
    `with (?:recursive )?${NAME} as \\( `,
    '(?:create|drop|alter|build) (?:or|primary|vector|index|bucket|scope|collection|function|sequence|user|group) ',
    `(?:explain|advise|prepare|execute|infer|grant|revoke) (?:${NAME}|")`,
    '(?:begin|start) (?:work|transaction) ',
  ].join('|')})`,
  'u',
);
/** The most words that are read to recognise a statement, which keeps the search linear. */
const LOOK_AHEAD = 200;
const OPENING_BRACKETS = new Set(['(', '[', '{', '${']);
const CLOSING_BRACKETS = new Set([')', ']', '}']);
const BEFORE_EXPRESSION = /^(?:[;{}=(),:?]|=>|\|\||&&|return|of|in|else)$/;

/** Finds SQL++ statements among JavaScript's tokens, so never in a string, comment or regular expression. */
export function findInlineSql(source: string): Statement[] {
  const words = readWords(source);
  const statements: Statement[] = [];
  let previousEnd = 0;
  for (const [index, word] of words.entries()) {
    if (index < previousEnd) continue;
    if (!SQL_KEYWORD.test(word.text) || !mayStartExpression(word, words[index - 1])) continue;
    const opening = words.slice(index, endOfStatement(words, index, index + LOOK_AHEAD));
    if (!SHAPES.test(opening.map(({ text }) => `${text} `).join(''))) continue;
    previousEnd = endOfStatement(words, index, words.length);
    const last = words[previousEnd - 1] ?? word;
    statements.push({ at: word.at, start: word.start, end: last.end });
  }
  return statements;
}

function mayStartExpression(word: Word, previous: Word | undefined): boolean {
  if (!previous || BEFORE_EXPRESSION.test(previous.text)) return true;
  return previous.at.line < word.at.line && !previous.text.endsWith('.');
}

/** The index of the semicolon or closing bracket that follows the statement, looking no further than `limit`. */
function endOfStatement(words: readonly Word[], start: number, limit: number): number {
  let depth = 0;
  for (let index = start; index < limit; index++) {
    const text = words[index]?.text;
    if (text === undefined || text === ';') return index;
    if (OPENING_BRACKETS.has(text)) depth++;
    if (CLOSING_BRACKETS.has(text)) depth--;
    if (depth < 0) return index;
  }
  return limit;
}

function readWords(source: string): Word[] {
  const words: Word[] = [];
  try {
    for (const { type, start, end, loc } of tokenizer(source, { ecmaVersion: 'latest', locations: true })) {
      if (type === tokTypes.template || type === tokTypes.invalidTemplate) continue;
      const isQuoted = type === tokTypes.string || type === tokTypes.regexp;
      const text = isQuoted ? '"' : source.slice(start, end).toLowerCase();
      words.push({ text, start, end, at: loc!.start });
    }
  } catch {
    // SQL++ has text that JavaScript cannot read. The words before it still show what the statement is.
  }
  return words;
}
