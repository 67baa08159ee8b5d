import { deferred } from '../../../core/deferred.ts';
import type { Trigger } from '../../../core/trigger.ts';

/** Shards that share a total take turns at winning, so a few conflicts in a row are no reason to slow down. */
const TOLERATED_CONFLICTS = 3;
/** This many calls rerun in far less than a round trip, so fewer would gain nothing. */
const MIN_LIMIT = 8;
const GROWTH = 4;

/**
 * Limits how many calls rerun at once after DynamoDB has refused their commit. The more there are, the longer the time
 * from reading an item to committing it, and the likelier that a busy outside writer comes between again.
 */
export class RerunLimit {
  /** How many commits in a row have been refused. */
  conflicts = 0;
  private limit = Infinity;
  private readonly running = new Set<string>();
  private readonly waiting = new Map<string, () => void>();

  /** Resolves once the call may run again. It keeps its place until it leaves. */
  enter({ eventId }: Trigger): Promise<void> {
    this.running.delete(eventId);
    const { promise, resolve } = deferred();
    const earlier = this.waiting.get(eventId);
    this.waiting.set(eventId, () => {
      earlier?.();
      resolve();
    });
    this.admit();
    return promise;
  }

  leave({ eventId }: Trigger): void {
    if (this.running.delete(eventId)) this.admit();
  }

  /** `discarded` is how many calls the conflict makes run again. */
  onConflict(discarded: number): void {
    this.conflicts++;
    if (this.conflicts <= TOLERATED_CONFLICTS) return;
    this.limit = Math.max(MIN_LIMIT, Math.floor(Math.min(this.limit, discarded) / 2));
  }

  onCommit(): void {
    this.conflicts = 0;
    this.limit *= GROWTH;
    this.admit();
  }

  private admit(): void {
    for (const [eventId, resume] of this.waiting) {
      if (this.running.size >= this.limit) return;
      this.waiting.delete(eventId);
      this.running.add(eventId);
      resume();
    }
  }
}
