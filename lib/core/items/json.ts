import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { ExactNumber, parseNumber } from './exact-number.ts';
import { bytesOf } from './values.ts';

/*
 * `JSON.stringify` cannot be told to write certain digits, and `JSON.parse` rounds a long number before a reviver
 * sees it. So an exact number passes through both as a string that starts with this tag, which no user's text has.
 */
const NUMBER_TAG = randomUUID();
const TAGGED_NUMBER = new RegExp(`"${NUMBER_TAG}([^"]*)"`, 'g');
const SCALARS = new Set(['string', 'number', 'boolean']);

/** Writes JSON that loses nothing that an item can hold. It has every digit, sets as arrays and binary as base64. */
export function stringify(value: unknown, options: { sortKeys?: boolean; indent?: number } = {}): string {
  // A replacer makes JSON.stringify several times as slow, and most values need none.
  if (!options.sortKeys && isFlat(value)) return JSON.stringify(value, undefined, options.indent);
  function replace(this: Record<string, unknown>, name: string, json: unknown): unknown {
    const original = this[name];
    if (original instanceof ExactNumber || typeof original === 'bigint') return markNumber(original);
    if (typeof json !== 'object' || json === null || Array.isArray(json)) return json;
    if (json instanceof Set) return [...json];
    const bytes = bytesOf(original);
    if (bytes) return bytes.toString('base64');
    return options.sortKeys ? withSortedKeys(json) : json;
  }
  const text: string | undefined = JSON.stringify(value, replace, options.indent);
  return text === undefined ? 'undefined' : unquoteNumbers(text);
}

function withSortedKeys(value: object): object {
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether the value is a plain object that holds only strings, numbers and booleans. */
function isFlat(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    return false;
  return !('toJSON' in value) && Object.values(value).every((field) => SCALARS.has(typeof field));
}

/** The string to hand `JSON.stringify` in place of the number. `unquoteNumbers` turns it into digits afterwards. */
export function markNumber(number: ExactNumber | bigint): string {
  return NUMBER_TAG + number.toString();
}

export function unquoteNumbers(json: string): string {
  return json.includes(NUMBER_TAG) ? json.replace(TAGGED_NUMBER, '$1') : json;
}

// oxlint-disable-next-line no-control-regex
const MAY_NEED_ESCAPE = /["\\\u0000-\u001f\ud800-\udfff]/;

/** Text as it stands between JSON's quotes. Most text needs no escapes, and testing is quicker than `JSON.stringify`. */
export function escaped(text: string): string {
  return MAY_NEED_ESCAPE.test(text) ? JSON.stringify(text).slice(1, -1) : text;
}

const MAX_LINE = 64 * 1024;

/** What `log(...values)` prints. It never throws. */
export function logLine(values: readonly unknown[]): string {
  const line = values.map(printable).join(' ');
  if (line.length <= MAX_LINE) return line;
  return `${line.slice(0, MAX_LINE)}… (${line.length - MAX_LINE} more characters)`;
}

/** Any value as text. What JSON cannot hold, such as a cycle, is printed as Node would print it. */
export function printable(value: unknown): string {
  try {
    if (value instanceof Error) return value.toString();
    return typeof value === 'object' ? stringify(value) : String(value as string);
  } catch {
    return inspect(value, { breakLength: Infinity, customInspect: false, showProxy: true });
  }
}

/** Strings are matched too, so that the digits inside one are not taken for a number. */
const STRING_OR_LONG_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]{15,}/g;

/** Like `JSON.parse`, except that a number with more digits than a double holds becomes an `ExactNumber`. */
export function parse(json: string | undefined): unknown {
  if (json === undefined) return undefined;
  const tagged = json.replace(STRING_OR_LONG_NUMBER, (token) =>
    token.startsWith('"') ? token : `"${NUMBER_TAG}${token}"`,
  );
  if (tagged === json) return JSON.parse(json);
  return JSON.parse(tagged, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(NUMBER_TAG)
      ? parseNumber(value.slice(NUMBER_TAG.length))
      : value,
  );
}
