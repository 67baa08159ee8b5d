import { HOUR } from '../../core/clock.ts';
import { isStateful } from '../../core/spec/spec.ts';
import type { Change } from '../../core/trigger.ts';
import { Batch } from './batch.ts';
import type { Task } from './deliver.ts';
import type { WithJournal } from './exact/journal.ts';
import { Receipts } from './exact/receipts.ts';
import type { InvocationScope } from './invocation-scope.ts';
import { reportInterruption } from './run-batch.ts';

/** How long receipts are kept. A stream forgets a record after a day, but other work can wait out a long pause. */
export const KEEP_RECEIPTS_MS = { stream: 48 * HOUR, stored: 400 * 24 * HOUR };

/** A change that is still to be handled. */
export interface ChangeTask extends Task {
  readonly trigger: Change;
}

/**
 * Has `deliver` handle the changes that no earlier delivery has completed. Like `deliver`, it returns how many at the
 * start are done, so that the checkpoint may move past them. A stateless function has no receipts.
 */
export async function withReceipts(
  scope: InvocationScope,
  changes: readonly WithJournal<Change>[],
  origin: keyof typeof KEEP_RECEIPTS_MS,
  deliver: (batch: Batch, tasks: readonly ChangeTask[]) => Promise<number>,
): Promise<number> {
  const { spec } = scope.revision;
  if (changes.length === 0) return 0;
  if (!isStateful(spec))
    return deliver(
      new Batch(scope),
      changes.map((trigger) => ({ trigger })),
    );

  const expiresAt = scope.host.clock.now() + KEEP_RECEIPTS_MS[origin];
  const regrouped = origin === 'stream' && spec.source.regrouped;
  const receipts = await Receipts.find(scope.state, changes, { expiresAt, regrouped });
  const open = changes.filter((change) => !receipts.isDone(change));
  const tasks = open.map(({ journal = [], ...trigger }) => ({
    trigger,
    journal: [...journal, ...receipts.journalOf(trigger)],
  }));
  const firstUndone = open[await deliver(new Batch(scope, receipts), tasks)];
  const done = firstUndone ? changes.indexOf(firstUndone) : changes.length;
  if (done === 0) return 0;
  try {
    await receipts.acknowledge(done, scope.unfencedState);
    return done;
  } catch (error) {
    reportInterruption(scope, error);
    return 0;
  }
}
