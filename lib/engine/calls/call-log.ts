import type { Telemetry } from '../../core/telemetry.ts';
import { handlerOf, subjectOf, type Trigger } from '../../core/trigger.ts';

const MAX_LINES = 100_000;

/** The log lines of one run. A run that may be discarded holds them back, so that each line appears once. */
export class CallLog {
  private count = 0;
  private readonly held?: string[];

  constructor(
    private readonly telemetry: Telemetry,
    private readonly trigger: Trigger,
    mode: 'print' | 'hold',
  ) {
    if (mode === 'hold') this.held = [];
  }

  add(line: string): void {
    if (this.count > MAX_LINES) return;
    this.count++;
    const text = this.count > MAX_LINES ? `This call's further lines are dropped, after ${MAX_LINES}.` : line;
    if (this.held) this.held.push(text);
    else this.print(text);
  }

  printHeld(): void {
    for (const line of this.held?.splice(0) ?? []) this.print(line);
  }

  private print(line: string): void {
    this.telemetry.log(line, { handler: handlerOf(this.trigger), id: subjectOf(this.trigger) });
  }
}
