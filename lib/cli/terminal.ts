import { stringify } from '../core/items/json.ts';

/** Control characters other than tab and line feed, and those that reorder text. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const ERASE_TO_END = '\x1b[K';

let progressShown = false;

export function print(...lines: readonly string[]): void {
  if (lines.length > 0) write(process.stdout, lines.join('\n'));
}

export function printJson(value: unknown): void {
  print(stringify(value, { indent: 2 }));
}

export function warn(text: string): void {
  write(process.stderr, text);
}

/** Replaces the terminal's last line, until anything else is printed. */
export function showProgress(text: string): void {
  // A line that wraps could not be replaced, so the text stops short of the last column.
  const width = (process.stderr.columns || 80) - 1;
  const line = escapeUnsafe(text).slice(0, width);
  process.stderr.write(`\r${line}${ERASE_TO_END}`);
  progressShown = true;
}

export function clearProgress(): void {
  if (progressShown) process.stderr.write(`\r${ERASE_TO_END}`);
  progressShown = false;
}

/** All output passes through here, so that no document or log line can send control codes to the terminal. */
function write(stream: NodeJS.WriteStream, text: string): void {
  clearProgress();
  stream.write(`${escapeUnsafe(text)}\n`);
}

/** Uses JSON's `\uXXXX` escapes, so that printed JSON still parses to the same value. */
function escapeUnsafe(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
