import type { LogEntry } from '../../core/telemetry.ts';
import { readLog, type LogRange } from '../../engine/admin/logs.ts';
import { span } from '../format.ts';
import { entryText } from '../log-entry.ts';
import { print, printJson, warn } from '../terminal.ts';
import { withFunction, type OperateOptions } from './connect.ts';

export type LogsOptions = OperateOptions & LogRange;

export function logs(name: string, options: LogsOptions): Promise<void> {
  const { since, follow, json } = options;
  return withFunction(name, options, async (fn, account) => {
    const collected: LogEntry[] = [];
    let count = 0;
    for await (const entry of readLog(account, fn, options)) {
      count++;
      if (!json) print(`${entry.timestamp}  ${entryText(entry)}`);
      else if (follow) print(JSON.stringify(entry));
      else collected.push(entry);
    }
    if (json) printJson(collected);
    else if (count === 0)
      warn(`${name} has logged nothing in the last ${span(since)}. Look further with --since.`);
  });
}
