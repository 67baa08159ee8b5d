import type { LogEntry, Telemetry } from '../../core/telemetry.ts';

export interface LogEvent {
  readonly eventId: string;
  readonly timestamp: number;
  readonly message: string;
}

const KEPT_LINES = 10_000;

/** A function's log group in `dev`. It records real time, not virtual, because `logs --since` asks in real time. */
export class DevLogGroup implements Telemetry {
  private readonly events: LogEvent[] = [];
  private count = 0;

  constructor(
    private readonly name: string,
    private readonly onEntry: (entry: LogEntry) => void,
  ) {}

  log(line: string, context: object): void {
    this.add({ level: 'INFO', source: 'handler', message: line, ...context });
  }

  report(level: string, message: string, fields?: object): void {
    this.add({ level: level.toUpperCase(), source: 'tablewake', message, ...fields });
  }

  /** Nothing in `dev` reads metrics. */
  metric(): void {}

  since(time: number): LogEvent[] {
    return this.events.filter(({ timestamp }) => timestamp >= time);
  }

  private add(fields: Omit<LogEntry, 'timestamp'>): void {
    const now = new Date();
    const entry = { timestamp: now.toISOString(), function: this.name, ...fields };
    this.events.push({
      eventId: String(this.count),
      timestamp: now.getTime(),
      message: JSON.stringify(entry),
    });
    this.count++;
    // Old lines are dropped in bulk, so that the array is not shifted for every new line.
    if (this.events.length >= 2 * KEPT_LINES) this.events.splice(0, KEPT_LINES);
    this.onEntry(entry);
  }
}
