import middy from '@middy/core';
import type { Context } from 'aws-lambda';
import { Aws } from '../lib/aws/aws.ts';
import { systemClock } from '../lib/clock.ts';
import type { Host, Invocation } from '../lib/host.ts';
import { VARIABLES } from '../lib/spec/deployment.ts';
import { JsonTelemetry } from './telemetry.ts';

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

export function variable(name: string): string {
  const value = process.env[name];
  if (value === undefined) throw new Error(`The environment variable ${name} is not set.`);
  return value;
}

export function createHost(): Host & { readonly telemetry: JsonTelemetry } {
  const telemetry = new JsonTelemetry(variable(VARIABLES.name));
  return { aws: new Aws(), clock: systemClock, telemetry, stateTable: variable(VARIABLES.stateTable) };
}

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
