import { stringify } from '../../core/items/json.ts';
import type { Failure } from '../../engine/admin/failures.ts';
import { abridged, brief, errorLine, indented, moment, timerLines } from '../format.ts';
import { withProgress } from '../progress.ts';
import { print, printJson } from '../terminal.ts';
import { withFunction, type OperateOptions } from './connect.ts';

export interface ListOptions extends OperateOptions {
  readonly limit?: number;
}

const DEFAULT_LIMIT = 50;

export function timers(name: string, options: ListOptions): Promise<void> {
  return withFunction(name, options, async ({ admin, clockAhead }) => {
    const all = await withProgress(
      () => `${name}: reading the timers`,
      () => admin.timers(),
    );
    if (options.json) return printJson(all.slice(0, options.limit));
    const lines = abridged(all, options.limit ?? DEFAULT_LIMIT, (shown) =>
      timerLines(shown, Date.now() + clockAhead),
    );
    print(lines.join('\n') || `${name} has no pending timers.`);
  });
}

export function failures(name: string, options: ListOptions): Promise<void> {
  return withFunction(name, options, async ({ admin }) => {
    const limit = options.limit ?? (options.json ? Infinity : DEFAULT_LIMIT);
    // Asking for one more than the limit shows whether there are more.
    const found = await withProgress(
      () => `${name}: reading the failures`,
      () => admin.failures(limit + 1),
    );
    if (options.json) return printJson(found.slice(0, limit));
    print(found.slice(0, limit).flatMap(failureLines).join('\n') || `${name} has no failures.`);
    if (found.length > limit) print('There are more. To see them, add --limit N or --json.');
  });
}

function failureLines(failure: Failure): string[] {
  const { at, handler, id, doc, previous, context } = failure;
  const payload = doc ?? previous ?? context;
  return [
    `${moment(at)}  ${handler}  ${brief(id)}`,
    ...indented([errorLine(failure), ...(payload === undefined ? [] : [brief(stringify(payload))])]),
  ];
}
