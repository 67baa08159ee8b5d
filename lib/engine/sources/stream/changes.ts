import { doneCount, runBatch, runBatchWithCrashMarker } from '../../calls/batch.ts';
import type { Task } from '../../calls/deliver.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { Change } from '../../../core/trigger.ts';
import { heedWatermark } from './watermark.ts';

/** Delivers changes from the stream, live or parked, and says how many at the start are done. */
export async function deliverChanges(
  scope: InvocationScope,
  changes: readonly Change[],
  { watermarked, suspect }: { watermarked: boolean; suspect: boolean },
): Promise<number> {
  const planned: (Task | undefined)[] = watermarked
    ? await heedWatermark(scope, changes)
    : changes.map((trigger) => ({ trigger }));
  const tasks = planned.filter((task) => task !== undefined);
  const result = suspect
    ? await runBatchWithCrashMarker(scope, changes[0]!.eventId, tasks)
    : await runBatch(scope, tasks);
  const firstUndone = tasks[doneCount(result)];
  return firstUndone ? planned.indexOf(firstUndone) : changes.length;
}
