import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import type { Invocation } from '../lib/io/aws/host.ts';
import type { JsonTelemetry } from './telemetry.ts';

/** This long before Lambda's timeout, the invocation's signal aborts and the invocation fails with a log line. */
const ABORT_EARLY_MS = 200;

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

/** Makes a Lambda handler. It gives `handle` its deadline, logs its error, and writes its metrics at the end. */
export function lambda<Event, Result>(
  telemetry: JsonTelemetry,
  handle: (event: Event, invocation: Invocation) => Promise<Result>,
): Handler<Event, Result> {
  return middy<Event, Result, Error, Context>({ timeoutEarlyInMillis: ABORT_EARLY_MS })
    .before(({ context }) => {
      telemetry.requestId = context.awsRequestId;
    })
    .after(() => telemetry.flush())
    .onError(({ error }) => {
      telemetry.report('error', 'The invocation failed', { error: String(error), stack: error?.stack });
      telemetry.flush();
    })
    .handler((event: Event, context: Context, { signal }: { signal: AbortSignal }) =>
      handle(event, { deadline: Date.now() + context.getRemainingTimeInMillis(), signal }),
    );
}
