import { accumulate, isDuration, type Metric, type Telemetry } from '../lib/core/telemetry.ts';
import { METRIC_DIMENSION, METRIC_NAMESPACE } from '../lib/core/spec/deployment.ts';

/** Writes one JSON object per line, and metrics in CloudWatch's embedded format, which costs no request. */
export class JsonTelemetry implements Telemetry {
  requestId?: string;
  private readonly metrics = new Map<Metric, number>();

  constructor(private readonly name: string) {}

  log(line: string, context: object): void {
    this.write({ level: 'INFO', source: 'handler', message: line, ...context });
  }

  report(level: string, message: string, fields?: object): void {
    this.write({ level: level.toUpperCase(), source: 'tablewake', message, ...fields });
  }

  metric(name: Metric, value: number): void {
    accumulate(this.metrics, name, value);
  }

  flush(): void {
    if (this.metrics.size === 0) return;
    const Metrics = Array.from(this.metrics.keys(), (Name) => ({
      Name,
      Unit: isDuration(Name) ? 'Milliseconds' : 'Count',
    }));
    const _aws = {
      Timestamp: Date.now(),
      CloudWatchMetrics: [{ Namespace: METRIC_NAMESPACE, Dimensions: [[METRIC_DIMENSION]], Metrics }],
    };
    writeLine({ _aws, [METRIC_DIMENSION]: this.name, ...Object.fromEntries(this.metrics) });
    this.metrics.clear();
  }

  private write(fields: object): void {
    writeLine({ timestamp: new Date(), function: this.name, requestId: this.requestId, ...fields });
  }
}

function writeLine(value: object): void {
  process.stdout.write(`${JSON.stringify(value)}\n`);
}
