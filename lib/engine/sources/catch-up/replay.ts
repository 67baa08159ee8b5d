import type { Item } from '../../../core/items/item.ts';
import { restoreChange, type Trigger } from '../../../core/trigger.ts';
import { doneCount } from '../../calls/run-batch.ts';
import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { Task } from '../../calls/deliver.ts';
import { failureKey, FAILURES, summaryOf, triggerOf } from '../../calls/failures.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { withReceipts, type ReceiptPolicy } from '../../calls/with-receipts.ts';
import { sourceSchema } from '../../state/control.ts';
import { keyOfRow, rowKey } from '../../state/rows.ts';
import { moveWatermark, readCurrent } from '../stream/watermark.ts';
import { readProgress, saveProgress, type Job } from './jobs.ts';
import type { PageResult } from './source.ts';

const PAGE_SIZE = 100;

/** Delivers the next page of kept failures again, and deletes those that now succeed. */
export async function deliverReplayPage(scope: InvocationScope, job: Job): Promise<PageResult> {
  const { cursor, count } = await readProgress(scope.state, job);
  const page = await scope.state.first(FAILURES, PAGE_SIZE, cursor);
  // A failure that is newer than the replay has failed again during it, and is not tried a third time.
  const rows = page.filter((row) => summaryOf(row).at <= job.since);
  const tasks = await Promise.all(rows.map((row) => taskFor(scope, row)));
  await moveWatermark(scope);

  const failedAgain = new Set<string>();
  const done = await withReceipts(scope, tasks, receiptPolicy(rows), async (batch, open) => {
    const result = await runBatchWithCrashMarker(batch, `${job.since} ${JSON.stringify(cursor)}`, open);
    for (const [index, { trigger }] of open.entries())
      if (result[index] === 'failed') failedAgain.add(trigger.eventId);
    return doneCount(result);
  });
  const lastDone = done === rows.length ? page.at(-1) : rows[done - 1];
  const handled = rows.filter((_, index) => index < done && !failedAgain.has(tasks[index]!.trigger.eventId));
  await scope.tidy(async (state) => {
    await Promise.all(handled.map((row) => state.deleteWithPayload(row)));
    await saveProgress(state, job, {
      done: page.length === 0,
      cursor: lastDone ? rowKey(keyOfRow(lastDone)) : cursor,
      count: count + done,
    });
  });
  if (page.length === 0) return 'done';
  return lastDone ? 'more' : 'stalled';
}

/**
 * The stream's receipt calls a failed change complete, so a replay's receipts name it together with the time of its
 * failure. The rows of a page are deleted one by one, so a page that comes again may lack any of them.
 */
function receiptPolicy(rows: readonly Item[]): ReceiptPolicy {
  const failedAt = new Map(rows.map((row) => [keyOfRow(row).sk, summaryOf(row).at]));
  const nameOf = ({ eventId }: Trigger): string => `${eventId} ${failedAt.get(failureKey(eventId).sk)}`;
  return { origin: 'stored', regrouped: true, nameOf };
}

/**
 * A change is replayed with the item as it is now. The handler may have seen later changes of the item since the
 * failure, and an older image must not follow a newer one.
 */
async function taskFor(scope: InvocationScope, row: Item): Promise<Task> {
  const { journal, ...stored } = await triggerOf(scope.state, row);
  if (stored.kind === 'timer') return { trigger: stored, journal };
  const original = restoreChange(stored, sourceSchema(scope.revision).name);
  const item = await readCurrent(scope, original.id);
  const trigger = item
    ? { ...original, item, expired: undefined }
    : { ...original, item, previous: original.item ?? original.previous };
  return { trigger, original, journal };
}
