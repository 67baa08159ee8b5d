import { UserError } from '../../../core/errors.ts';
import type { StreamEntry } from '../stream.ts';

/** A longer chain of writes, each caused by the one before, is taken for an endless loop. */
const MAX_GENERATION = 300;

/**
 * A loop in which each change causes several more would exhaust memory long before it got that deep. So it
 * is also a loop when very many records beyond the first few generations follow the last outside write.
 */
const MAX_DEEP_RECORDS = 100_000;
const MAX_SHALLOW_GENERATION = 2;

/** Notices a function whose writes keep triggering it. Without this, `settle()` would never return. */
export class LoopDetector {
  private deepRecords = 0;

  constructor(private readonly tableName: string) {}

  /** Must be told of every record that the stream receives. */
  observe({ generation }: StreamEntry): void {
    if (generation === 0) this.deepRecords = 0;
    else if (generation > MAX_SHALLOW_GENERATION) this.deepRecords++;
  }

  /** Returns the error for the user if the batch is part of a loop. */
  findLoop(batch: readonly StreamEntry[]): UserError | undefined {
    const limit = this.deepRecords > MAX_DEEP_RECORDS ? MAX_SHALLOW_GENERATION : MAX_GENERATION;
    const tooDeep = batch.find(({ generation }) => generation > limit);
    if (!tooDeep) return undefined;
    return new UserError(
      `Endless write loop: handling changes keeps causing more, ${tooDeep.generation} deep so far, the last to ${JSON.stringify(tooDeep.id)} in the table ${this.tableName}. A write with self_recursion needs a condition that ends it.`,
    );
  }

  reset(): void {
    this.deepRecords = 0;
  }
}
