import type { CallParts } from './call-parts.ts';

/** The turns that one run holds or waits for (see turns.ts). */
export class CallTurns {
  private readonly held = new Set<string>();
  /** Parallel reads of one item share a place in its line, or the second would wait for the first's write. */
  private readonly awaited = new Map<string, Promise<void>>();
  /** A run waits patiently for one item at most, so no two runs can wait for each other. */
  private patientFor?: string;

  constructor(private readonly parts: CallParts) {}

  /** The result is undefined if there is no wait. */
  take(cacheKey: string): Promise<void> | undefined {
    const { batch, journal, run } = this.parts;
    if (run.stopped || this.awaited.has(cacheKey)) return this.awaited.get(cacheKey);
    if (journal.isContended(cacheKey)) this.patientFor ??= cacheKey;
    const turn = batch.turns.take(cacheKey, run, this.patientFor === cacheKey);
    if (turn) this.awaited.set(cacheKey, this.holdAfter(cacheKey, turn));
    else this.held.add(cacheKey);
    return this.awaited.get(cacheKey);
  }

  /** Releases every turn, except the patient one if its item is `stillToWrite`. */
  release(stillToWrite: (cacheKey: string) => boolean = () => false): void {
    const { batch, run } = this.parts;
    if (this.patientFor !== undefined && !stillToWrite(this.patientFor)) this.patientFor = undefined;
    for (const cacheKey of this.held) {
      if (cacheKey === this.patientFor) continue;
      this.held.delete(cacheKey);
      batch.turns.release(cacheKey, run);
    }
  }

  private async holdAfter(cacheKey: string, turn: Promise<void>): Promise<void> {
    const { run } = this.parts;
    await run.queue(turn);
    this.awaited.delete(cacheKey);
    this.held.add(cacheKey);
    if (run.stopped) this.release();
  }
}
