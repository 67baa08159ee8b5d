import type { Item } from '../../../core/items/item.ts';
import { isStateful } from '../../../core/spec/spec.ts';
import { restoreChange } from '../../../core/trigger.ts';
import { Batch } from '../../calls/batch.ts';
import { doneCount } from '../../calls/run-batch.ts';
import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { Task } from '../../calls/deliver.ts';
import { NO_LEDGER } from '../../calls/exact/ledger.ts';
import { FAILURES, summaryOf, triggerOf } from '../../calls/failures.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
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
  const batch = new Batch(scope, isStateful(scope.revision.spec) ? NO_LEDGER : undefined);
  const result = await runBatchWithCrashMarker(batch, `${job.since} ${JSON.stringify(cursor)}`, tasks);

  const done = doneCount(result);
  const lastDone = done === rows.length ? page.at(-1) : rows[done - 1];
  const handled = rows.filter((_, index) => result[index] === 'handled');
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
