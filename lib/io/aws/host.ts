import type { Clock } from '../../core/clock.ts';
import type { Telemetry } from '../../core/telemetry.ts';
import type { Aws } from './aws.ts';

/** What the engine is given by the place where it runs: a Lambda, or local mode. */
export interface Host {
  readonly aws: Aws;
  readonly clock: Clock;
  readonly telemetry: Telemetry;
  readonly stateTable: string;
}

/** One run of a Lambda. */
export interface Invocation {
  /** When the Lambda is stopped, by the host's clock. */
  readonly deadline: number;
  /** Aborts when all work must end at once. */
  readonly signal: AbortSignal;
}
