import type { Aws } from './aws.ts';
import type { Clock } from '../../core/clock.ts';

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

export interface Telemetry {
  /** A line from a handler's `log()`. `id` names the item or timer that it was handling. */
  log(line: string, context: { readonly handler: string; readonly id?: string }): void;
  /** Something that the engine has to tell an operator. */
  report(level: 'info' | 'warn' | 'error', message: string, fields?: Record<string, unknown>): void;
  metric(name: Metric, value: number): void;
}

/** `Lag` and `TimerLateness` are milliseconds; the rest are counts. */
export type Metric =
  | 'Handled'
  | 'Failed'
  | 'Interrupted'
  | 'DroppedWrites'
  | 'Parked'
  | 'Lag'
  | 'TimersFired'
  | 'TimerLateness'
  | 'GatePassed'
  | 'GateFailed'
  | 'PausedByRollback';
