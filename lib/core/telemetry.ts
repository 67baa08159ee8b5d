/** Where a function's log lines and metrics go: CloudWatch on AWS, and memory or the terminal in local mode. */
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
  | 'Conflicts'
  | 'Parked'
  | 'Lag'
  | 'TimersFired'
  | 'TimerLateness'
  | 'GatePassed'
  | 'GateFailed'
  | 'PausedByRollback';

export function isDuration(metric: Metric): boolean {
  return metric === 'Lag' || metric === 'TimerLateness';
}

/** Adds a value to a metric's total. Counts are summed, and of durations the longest is kept. */
export function accumulate(totals: Map<Metric, number>, metric: Metric, value: number): void {
  const earlier = totals.get(metric) ?? 0;
  totals.set(metric, isDuration(metric) ? Math.max(earlier, value) : earlier + value);
}

/** The message of the entry that has OnDeploy's error and stack. `dev` looks for it. */
export const ON_DEPLOY_FAILED = 'OnDeploy failed';

/** A line of a function's log, with the fields that it has in CloudWatch. */
export interface LogEntry {
  readonly timestamp: string;
  readonly level: string;
  /** `handler` for a line from `log()`, and `tablewake` for one from the engine. */
  readonly source: string;
  readonly message: string;
  readonly handler?: string;
  readonly id?: string;
  readonly error?: string;
  readonly stack?: string;
  readonly cause?: string;
  /** Set on the outcome of an operation. */
  readonly execution?: string;
}
