import {
  CloudWatchLogsClient,
  paginateFilterLogEvents,
  type FilteredLogEvent,
} from '@aws-sdk/client-cloudwatch-logs';
import { SECOND } from '../../core/clock.ts';
import type { LogEntry } from '../../core/telemetry.ts';
import type { Account, DeployedFunction } from './account.ts';

export interface LogRange {
  /** How far back to begin, in milliseconds. */
  readonly since: number;
  /** Whether to go on with new lines, without end. */
  readonly follow?: boolean;
}

/** A line can reach CloudWatch after a later one, so each poll goes back this far. */
const OVERLAP_MS = 30 * SECOND;

const LAMBDA_LINE = /^(START|END|REPORT|INIT_START|INIT_REPORT) /;
const LAMBDA_FAILURE = /status"?: ?"?(error|failure|timeout)/i;

/** A function's log, without its metrics and without what Lambda says of an invocation that went well. */
export async function* readLog(
  account: Account,
  fn: DeployedFunction,
  range: LogRange,
): AsyncGenerator<LogEntry> {
  for await (const event of logEvents(account, fn.logGroup, range)) {
    const entry = entryOf(event);
    if (entry) yield entry;
  }
}

async function* logEvents(
  { config, clock }: Account,
  logGroupName: string,
  { since, follow }: LogRange,
): AsyncGenerator<FilteredLogEvent> {
  const client = new CloudWatchLogsClient(config);
  // The events that the next poll will find again, each with its time.
  const seen = new Map<string | undefined, number>();
  let startTime = Math.max(0, Math.floor(clock.now() - since));
  for (;;) {
    const nextStartTime = Math.max(startTime, clock.now() - OVERLAP_MS);
    for await (const page of paginateFilterLogEvents({ client }, { logGroupName, startTime })) {
      for (const event of page.events ?? []) {
        const { eventId, timestamp = 0 } = event;
        if (!seen.has(eventId)) yield event;
        if (timestamp >= nextStartTime) seen.set(eventId, timestamp);
      }
    }
    if (!follow) return;
    startTime = nextStartTime;
    for (const [eventId, timestamp] of seen) if (timestamp < startTime) seen.delete(eventId);
    await clock.sleep(SECOND);
  }
}

function entryOf({ message = '', timestamp: time = 0 }: FilteredLogEvent): LogEntry | undefined {
  const timestamp = new Date(time).toISOString();
  const fields = jsonIn(message);
  const isMetric = fields?.['_aws'] !== undefined;
  if (isMetric) return undefined;
  if (typeof fields?.['message'] === 'string')
    return { level: 'INFO', source: 'console', ...fields, message: fields['message'], timestamp };

  const isFromLambda = LAMBDA_LINE.test(message) || String(fields?.['type']).startsWith('platform.');
  if (!isFromLambda) return { timestamp, level: 'INFO', source: 'console', message: message.trimEnd() };
  if (!LAMBDA_FAILURE.test(message)) return undefined;
  return { timestamp, level: 'ERROR', source: 'lambda', message: message.trimEnd() };
}

function jsonIn(text: string): Record<string, unknown> | undefined {
  try {
    return text.startsWith('{') ? (JSON.parse(text) as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
