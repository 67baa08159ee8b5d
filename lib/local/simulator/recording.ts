import { isDuration, type Metric, type Telemetry } from '../../core/telemetry.ts';

/** Keeps the logs, reports and counts of a simulated function. Metrics that are durations are dropped. */
export class Recording implements Telemetry {
  readonly lines: string[] = [];
  readonly reports: { level: string; message: string; fields?: object }[] = [];
  readonly metrics: Partial<Record<Metric, number>> = {};

  log(line: string): void {
    this.lines.push(line);
  }

  report(level: string, message: string, fields?: object): void {
    this.reports.push({ level, message, fields });
  }

  metric(name: Metric, value: number): void {
    if (!isDuration(name)) this.metrics[name] = (this.metrics[name] ?? 0) + value;
  }
}
