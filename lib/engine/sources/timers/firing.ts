import type { Batch } from '../../calls/batch.ts';
import { deliver, type Task } from '../../calls/deliver.ts';
import { prepareToRunAlone } from '../../calls/poison.ts';
import { reportInterruption } from '../../calls/run-batch.ts';
import { firingOf } from '../../state/timer-rows.ts';
import { crashCountOf, releaseClaim, storeCrashCount, type Claim } from './claim.ts';
import type { TimerLedger } from './timer-ledger.ts';

/**
 * Runs a claimed timer's callback and removes the timer. Returns false if it was interrupted, and is still due.
 * A timer that may be poison must be the only call in the process.
 */
export async function fireTimer(batch: Batch, ledger: TimerLedger, claim: Claim): Promise<boolean> {
  const { scope } = batch;
  const { row } = claim;
  const trigger = firingOf(row);
  try {
    let task: Task = { trigger, journal: await ledger.open(trigger, claim) };
    if (claim.mayBePoison)
      task = await prepareToRunAlone(task, crashCountOf(row), (count) => storeCrashCount(scope, row, count));
    scope.record('TimerLateness', scope.host.clock.now() - trigger.due);
    await deliver(batch, task);
    await ledger.close(trigger);
    return true;
  } catch (error) {
    reportInterruption(scope, error);
    await releaseClaim(scope, claim, trigger.due);
    return false;
  }
}
