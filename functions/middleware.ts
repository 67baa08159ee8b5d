import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type { Invocation } from '../lib/io/aws/host.ts';
import type { JsonTelemetry } from './telemetry.ts';

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

/** What every entry point shares: the request's id in its logs, its deadline, its errors and its metrics. */
export function lambda<Event, Result>(
  telemetry: JsonTelemetry,
  handle: (event: Event, invocation: Invocation) => Promise<Result>,
): Handler<Event, Result> {
  return middy<Event, Result, Error, Context>({ timeoutEarlyInMillis: 200 })
    .before(({ context }) => void (telemetry.requestId = context.awsRequestId))
    .after(() => telemetry.flush())
    .onError(({ error }) => {
      telemetry.report('error', 'The invocation failed', { error: String(error), stack: error?.stack });
      telemetry.flush();
    })
    .handler((event: Event, context: Context, { signal }: { signal: AbortSignal }) =>
      handle(event, { deadline: Date.now() + context.getRemainingTimeInMillis(), signal }),
    );
}
