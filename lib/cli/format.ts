import prettyMs from 'pretty-ms';
import { SECOND } from '../core/clock.ts';
import { stringify } from '../core/items/json.ts';
import type { Failure } from '../engine/admin/failures.ts';
import type { PendingTimer } from '../engine/admin/timers.ts';

const LINE_LENGTH = 200;

export function counted(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function digits(count: number): string {
  return count.toLocaleString('en-US');
}

export function span(ms: number): string {
  return prettyMs(Math.round(ms / SECOND) * SECOND, { unitCount: 2 });
}

export function moment(date: Date): string {
  return date.toISOString().replace(/\.\d+/, '');
}

/** Shortens a text to one line of bounded length. */
export function brief(text: string): string {
  const line = text.slice(0, LINE_LENGTH).replaceAll('\n', '\\n');
  return text.length > LINE_LENGTH ? `${line}…` : line;
}

/** Indents all lines but the first, so that a user's text cannot pass for a line of ours. */
export function hanging(text: string): string {
  return text.replace(/\r?\n/g, '\n    ');
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Pads the cells so that the columns line up. */
export function columns(rows: readonly (readonly string[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  }
  return rows.map((row) => {
    const cells = row.map((cell, index) => cell.padEnd(widths[index] ?? 0));
    return cells.join('  ').trimEnd();
  });
}

/** Formats the first `limit` items, and adds a line that counts the rest. */
export function abridged<T>(
  items: readonly T[],
  limit: number,
  format: (shown: T[]) => readonly string[],
): string[] {
  const rest = items.length - limit;
  const lines = [...format(items.slice(0, limit))];
  if (rest > 0) lines.push(`… and ${digits(rest)} more`);
  return lines;
}

export function timerLines(timers: readonly PendingTimer[], now: number): string[] {
  return columns(
    timers.map(({ due, callback, reference, context }) => [
      moment(due),
      due.getTime() > now ? `in ${span(due.getTime() - now)}` : 'due',
      callback,
      brief(reference),
      context === undefined ? '' : brief(stringify(context)),
    ]),
  );
}

/** The error, and the place where it was thrown. */
export function errorLine({ error, stack }: Pick<Failure, 'error' | 'stack'>): string {
  const frame = stack?.match(/^\s+(at .*)$/m)?.[1];
  return frame ? `${brief(error)}  ${frame}` : brief(error);
}
