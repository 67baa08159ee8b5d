import { ignore } from '../../../core/deferred.ts';
import { Interrupted } from '../../../core/errors.ts';
import { digest } from '../../../core/items/content.ts';
import { isStateful } from '../../../core/spec/spec.ts';
import type { Timer, Trigger } from '../../../core/trigger.ts';
import type { TransactionAction } from '../../../io/aws/dynamo-actions.ts';
import { REQUEST_TIMEOUT_MS } from '../../../io/aws/dynamo-client.ts';
import type { JournalChunk } from '../../calls/exact/journal.ts';
import type { CallProgress, Ledger, LedgerEntry } from '../../calls/exact/ledger.ts';
import { ReceiptLog } from '../../calls/exact/receipt-log.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { keyOfRow, numberIn } from '../../state/rows.ts';
import { timerRow } from '../../state/timer-rows.ts';
import { IS_SAME_TIMER, tokenOf, type Claim } from './claim.ts';

/** A timer whose callback is running. */
interface Firing {
  readonly claim: Claim;
  /** Holds the callback's journal, if it commits early. */
  readonly log: ReceiptLog;
  /** What the callback has put in its own timer's place. */
  next?: Timer;
  /** The timer's row is gone or has been replaced, by the callback's last commit or by another call. */
  removed: boolean;
}

/**
 * The ledger of the timers that fire together. A timer's row is its own receipt: the callback's last commit removes
 * it, so a callback whose effects are stored can never run again.
 */
export class TimerLedger implements Ledger {
  readonly actionPerCall = true;
  /** By event id. */
  private readonly firings = new Map<string, Firing>();

  constructor(private readonly scope: InvocationScope) {}

  /** Call this before the callback runs. It gives what an earlier worker has committed of it. */
  async open(trigger: Trigger, claim: Claim): Promise<JournalChunk[]> {
    const log = new ReceiptLog(this.scope.state, digest(trigger.eventId));
    this.firings.set(trigger.eventId, { claim, log, removed: false });
    if (!claim.isRepeat || !isStateful(this.scope.revision.spec)) return [];
    const receipts = await log.read();
    return receipts.flatMap(({ journals }) => journals.map(({ chunk }) => chunk));
  }

  rearm(trigger: Trigger, next: Timer | undefined): void {
    this.firingOf(trigger).next = next;
  }

  async prepare(progress: readonly CallProgress[]): Promise<LedgerEntry> {
    const parts = await Promise.all(
      progress.map(async ({ trigger, chunk }) => {
        const firing = this.firingOf(trigger);
        this.assertClaimed(firing);
        const receipt = chunk && { done: [], journals: [{ record: 0, chunk }] };
        const action = receipt ? await firing.log.action(receipt) : await this.removal(firing);
        return { firing, action, isLast: !chunk };
      }),
    );
    return {
      actions: parts.flatMap(({ action }) => action ?? []),
      stored: () => {
        for (const { firing, isLast } of parts) {
          if (isLast) firing.removed = true;
          else firing.log.advance();
        }
      },
      refused: (actions) => {
        for (const { firing, action, isLast } of parts) {
          if (!action || !actions.includes(action)) continue;
          if (!isLast) throw new Interrupted('Another worker has committed for this timer meanwhile.');
          // While the claim lasts no other worker can fire the timer, so another call has cancelled or replaced it.
          // That call counts as the later one, and this callback's effects are still due.
          firing.removed = true;
          firing.next = undefined;
        }
      },
    };
  }

  finished(): void {}

  /** Call this once the callback has been handled or kept as a failure. It removes the timer if no commit has. */
  async close(trigger: Trigger): Promise<void> {
    const { state, wakeups } = this.scope;
    const firing = this.firingOf(trigger);
    const removal = await this.removal(firing);
    if (removal) await state.replace(removal);
    if (firing.next) await wakeups.stored({ pk: keyOfRow(firing.claim.row).pk, due: firing.next.due });
    await firing.log.delete().catch(ignore);
    this.firings.delete(trigger.eventId);
  }

  /** The action that deletes the timer's row, or replaces it by the callback's next timer. */
  private async removal({ claim, next, removed }: Firing): Promise<TransactionAction | undefined> {
    if (removed) return undefined;
    const { state, wakeups } = this.scope;
    const key = keyOfRow(claim.row);
    if (next) await wakeups.schedule(next.due);
    return state.replacement(key, next && timerRow(key.pk, next), IS_SAME_TIMER, tokenOf(claim.row));
  }

  /** Once the claim has run out, another worker may be firing the timer too. */
  private assertClaimed({ claim }: Firing): void {
    const claimedUntil = numberIn(claim.row, 'due') ?? 0;
    if (this.scope.host.clock.now() + REQUEST_TIMEOUT_MS > claimedUntil)
      throw new Interrupted("A timer's claim ran out before its callback could commit.");
  }

  private firingOf({ eventId }: Trigger): Firing {
    const firing = this.firings.get(eventId);
    if (!firing) throw new Error(`The timer ${eventId} is not firing.`);
    return firing;
  }
}
