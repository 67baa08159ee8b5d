import { stringify } from '../core/items/json.ts';

/** Control characters other than tab and line feed, and those that reorder text. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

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
  process.stderr.write(`\r${plain(text).slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  progressShown = true;
}

export function clearProgress(): void {
  if (progressShown) process.stderr.write('\r\x1b[K');
  progressShown = false;
}

/** All output passes through here, so no document or log line can steer the terminal. */
function write(stream: NodeJS.WriteStream, text: string): void {
  clearProgress();
  stream.write(`${plain(text)}\n`);
}

/** The escapes are JSON's own, so JSON keeps its meaning. */
function plain(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
