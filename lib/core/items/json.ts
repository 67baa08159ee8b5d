import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { ExactNumber, parseNumber } from './exact-number.ts';
import { bytesOf } from './values.ts';

const RAW = randomUUID();
const QUOTED_RAW = new RegExp(`"${RAW}([^"]*)"`, 'g');
const SCALARS = new Set(['string', 'number', 'boolean']);

/** JSON that loses nothing an item can hold: every digit, a set as an array, binary as base64. */
export function stringify(value: unknown, options: { sortKeys?: boolean; indent?: number } = {}): string {
  // A replacer makes JSON.stringify several times as slow.
  if (!options.sortKeys && isFlat(value)) return JSON.stringify(value, undefined, options.indent);
  function replace(this: Record<string, unknown>, name: string, json: unknown): unknown {
    const original = this[name];
    if (original instanceof ExactNumber || typeof original === 'bigint') return markNumber(original);
    if (typeof json !== 'object' || json === null || Array.isArray(json)) return json;
    if (json instanceof Set) return [...json];
    const bytes = bytesOf(original);
    if (bytes) return bytes.toString('base64');
    return options.sortKeys
      ? Object.fromEntries(Object.entries(json).sort(([a], [b]) => (a < b ? -1 : 1)))
      : json;
  }
  const text: string | undefined = JSON.stringify(value, replace, options.indent);
  return text === undefined ? 'undefined' : unquoteNumbers(text);
}

function isFlat(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== Object.prototype)
    return false;
  return !('toJSON' in value) && Object.values(value).every((field) => SCALARS.has(typeof field));
}

/** `JSON.stringify` cannot be handed digits. It is handed this string, which `unquoteNumbers` finds again. */
export function markNumber(number: ExactNumber | bigint): string {
  return RAW + number.toString();
}

export function unquoteNumbers(json: string): string {
  return json.includes(RAW) ? json.replace(QUOTED_RAW, '$1') : json;
}

// oxlint-disable-next-line no-control-regex
const NEEDS_CARE = /["\\\u0000-\u001f\ud800-\udfff]/;

/** Text as it stands between JSON's quotes. Most needs no change, and that is quicker to see than to ask for. */
export function escaped(text: string): string {
  return NEEDS_CARE.test(text) ? JSON.stringify(text).slice(1, -1) : text;
}

/** As `JSON.stringify([first, second])`. */
export function jsonPair(first: string, second: string): string {
  return `["${escaped(first)}","${escaped(second)}"]`;
}

const MAX_LINE = 64 * 1024;

/** What `log(...values)` prints. It never throws. */
export function logLine(values: readonly unknown[]): string {
  const line = values.map(printable).join(' ');
  return line.length > MAX_LINE
    ? `${line.slice(0, MAX_LINE)}… (${line.length - MAX_LINE} more characters)`
    : line;
}

export function printable(value: unknown): string {
  try {
    if (value instanceof Error) return value.toString();
    return typeof value === 'object' ? stringify(value) : String(value as string);
  } catch {
    return inspect(value, { breakLength: Infinity, customInspect: false, showProxy: true });
  }
}

const STRING_OR_LONG_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]{15,}/g;

/** The inverse of `stringify`, as far as numbers go. */
export function parse(json: string | undefined): unknown {
  if (json === undefined) return undefined;
  const tagged = json.replace(STRING_OR_LONG_NUMBER, (token) =>
    token.startsWith('"') ? token : `"${RAW}${token}"`,
  );
  if (tagged === json) return JSON.parse(json);
  return JSON.parse(tagged, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(RAW) ? parseNumber(value.slice(RAW.length)) : value,
  );
}
