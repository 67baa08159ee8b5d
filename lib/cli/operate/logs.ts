import {
  CloudWatchLogsClient,
  paginateFilterLogEvents,
  type FilteredLogEvent,
} from '@aws-sdk/client-cloudwatch-logs';
import { setTimeout } from 'node:timers/promises';
import { SECOND } from '../../core/clock.ts';
import type { LogEntry } from '../../core/telemetry.ts';
import { span } from '../format.ts';
import { entryText } from '../log-entry.ts';
import { print, printJson, warn } from '../terminal.ts';
import { withTarget, type TargetOptions } from './account.ts';

export interface LogsOptions extends TargetOptions {
  readonly since: number;
  readonly follow?: boolean;
}

/** A line can reach CloudWatch after a later one, so each look goes back this far. */
const OVERLAP_MS = 30 * SECOND;

export function logs(name: string, options: LogsOptions): Promise<void> {
  const { since, follow, json } = options;
  return withTarget(name, options, async ({ logGroup }, { config }) => {
    const kept: LogEntry[] = [];
    let count = 0;
    for await (const event of events(new CloudWatchLogsClient(config), logGroup, options)) {
      const entry = entryOf(event);
      if (!entry) continue;
      count++;
      if (!json) print(`${entry.timestamp}  ${entryText(entry)}`);
      else if (follow) print(JSON.stringify(entry));
      else kept.push(entry);
    }
    if (json) printJson(kept);
    else if (count === 0)
      warn(`${name} has logged nothing in the last ${span(since)}. Look further with --since.`);
  });
}

async function* events(
  client: CloudWatchLogsClient,
  logGroupName: string,
  { since, follow }: LogsOptions,
): AsyncGenerator<FilteredLogEvent> {
  const seen = new Map<string, number>();
  let startTime = Math.max(0, Math.floor(Date.now() - since));
  for (;;) {
    const next = Math.max(startTime, Date.now() - OVERLAP_MS);
    for await (const page of paginateFilterLogEvents({ client }, { logGroupName, startTime })) {
      for (const event of page.events ?? []) {
        if (!seen.has(event.eventId!)) yield event;
        if (event.timestamp! >= next) seen.set(event.eventId!, event.timestamp!);
      }
    }
    if (!follow) return;
    startTime = next;
    for (const [id, time] of seen) if (time < startTime) seen.delete(id);
    await setTimeout(SECOND);
  }
}

/** Leaves out metrics, and what Lambda says about an invocation that went well. */
function entryOf({ message = '', timestamp: time = 0 }: FilteredLogEvent): LogEntry | undefined {
  const [timestamp, fields] = [new Date(time).toISOString(), jsonIn(message)];
  if (fields?.['_aws']) return undefined;
  if (typeof fields?.['message'] === 'string')
    return { level: 'INFO', source: 'console', ...fields, message: fields['message'], timestamp };
  const fromLambda =
    /^(START|END|REPORT|INIT_START|INIT_REPORT) /.test(message) ||
    String(fields?.['type']).startsWith('platform.');
  if (!fromLambda) return { timestamp, level: 'INFO', source: 'console', message: message.trimEnd() };
  if (!/status"?: ?"?(error|failure|timeout)/i.test(message)) return undefined;
  return { timestamp, level: 'ERROR', source: 'lambda', message: message.trimEnd() };
}

function jsonIn(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith('{') ? (JSON.parse(text) as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
