import { HOUR } from '../../core/clock.ts';
import { isStateful } from '../../core/spec/spec.ts';
import type { Change } from '../../core/trigger.ts';
import { Batch } from './batch.ts';
import type { Task } from './deliver.ts';
import { Receipts, type ReceiptOptions } from './exact/receipts.ts';
import type { InvocationScope } from './invocation-scope.ts';
import { reportInterruption } from './run-batch.ts';

/** How long receipts are kept. A stream forgets a record after a day, but other work can wait out a long pause. */
export const KEEP_RECEIPTS_MS = { stream: 48 * HOUR, stored: 400 * 24 * HOUR };

export interface ChangeTask extends Task {
  readonly trigger: Change;
}

export interface ReceiptPolicy extends Omit<ReceiptOptions, 'expiresAt'> {
  readonly origin: keyof typeof KEEP_RECEIPTS_MS;
}

/**
 * Has `deliver` handle the tasks that no earlier delivery has completed. Like `deliver`, it returns how many at the
 * start are done, so that the checkpoint may move past them. A stateless function has no receipts.
 */
export async function withReceipts<T extends Task>(
  scope: InvocationScope,
  tasks: readonly T[],
  { origin, ...options }: ReceiptPolicy,
  deliver: (batch: Batch, open: readonly T[]) => Promise<number>,
): Promise<number> {
  if (tasks.length === 0) return 0;
  if (!isStateful(scope.revision.spec)) return deliver(new Batch(scope), tasks);

  const triggers = tasks.map(({ trigger }) => trigger);
  const expiresAt = scope.host.clock.now() + KEEP_RECEIPTS_MS[origin];
  const receipts = await Receipts.find(scope.state, triggers, { ...options, expiresAt });
  const open = tasks
    .filter(({ trigger }) => !receipts.isDone(trigger))
    .map((task) => ({ ...task, journal: [...(task.journal ?? []), ...receipts.journalOf(task.trigger)] }));
  const firstUndone = open[await deliver(new Batch(scope, receipts), open)];
  const done = firstUndone ? triggers.indexOf(firstUndone.trigger) : tasks.length;
  if (done === 0) return 0;
  try {
    await receipts.acknowledge(done, scope.unfencedState);
    return done;
  } catch (error) {
    reportInterruption(scope, error);
    return 0;
  }
}
