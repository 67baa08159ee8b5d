import { Aws } from '../lib/io/aws/aws.ts';
import { systemClock } from '../lib/core/clock.ts';
import type { Host } from '../lib/io/aws/host.ts';
import { VARIABLES } from '../lib/core/spec/deployment.ts';
import { JsonTelemetry } from './telemetry.ts';

export function variable(name: string): string {
  const value = process.env[name];
  if (value === undefined) throw new Error(`The environment variable ${name} is not set.`);
  return value;
}

export function createHost(): Host & { readonly telemetry: JsonTelemetry } {
  const telemetry = new JsonTelemetry(variable(VARIABLES.name));
  return { aws: new Aws(), clock: systemClock, telemetry, stateTable: variable(VARIABLES.stateTable) };
}
