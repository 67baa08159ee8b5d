import type { Timer, Trigger } from '../../../core/trigger.ts';
import type { TransactionAction } from '../../../io/aws/dynamo-actions.ts';
import type { JournalChunk } from './journal.ts';

/**
 * Records how far each call has got, in the same transaction as its writes, so that a second delivery applies none of
 * them again. Each source of calls has its own kind: receipts for changes, and the timer's row for a timer.
 */
export interface Ledger {
  /** Whether a transaction needs an action for each of its calls, or one for all. */
  readonly actionPerCall: boolean;
  prepare(progress: readonly CallProgress[]): Promise<LedgerEntry>;
  /** The call has been handled, or kept as a failure. Its last effects may have been stored without a transaction. */
  finished(trigger: Trigger): void;
  /**
   * Only for timers: what the callback wants in place of its own timer. The ledger stores that when it removes the
   * timer, since to do so earlier would lose the callback's run in a crash.
   */
  rearm?(trigger: Trigger, next: Timer | undefined): void;
}

export interface CallProgress {
  readonly trigger: Trigger;
  /** What a second delivery needs in order to go on. It is absent if this commit completes the call. */
  readonly chunk?: JournalChunk;
}

/** The ledger's part in one transaction. */
export interface LedgerEntry {
  readonly actions: TransactionAction[];
  stored(): void;
  /** The conditions of these actions failed. It throws `Interrupted`, unless a new entry could succeed. */
  refused(actions: readonly TransactionAction[]): void;
}
