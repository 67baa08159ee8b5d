import type { Change } from '../../../core/trigger.ts';
import { doneCount, runBatch } from '../../calls/batch.ts';
import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { Task } from '../../calls/deliver.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { applyWatermark } from './watermark.ts';

export interface DeliveryOptions {
  /** The control row's flag of this name. */
  readonly watermarked: boolean;
  /** The batch may have killed a process before, so it runs with a crash marker. */
  readonly mayHaveCrashed: boolean;
}

/** Delivers changes from the stream, live or parked, and returns how many at the start are done. */
export async function deliverChanges(
  scope: InvocationScope,
  changes: readonly Change[],
  { watermarked, mayHaveCrashed }: DeliveryOptions,
): Promise<number> {
  const [first] = changes;
  if (!first) return 0;
  const taskPerChange: (Task | undefined)[] = watermarked
    ? await applyWatermark(scope, changes)
    : changes.map((trigger) => ({ trigger }));
  const tasks = taskPerChange.filter((task) => task !== undefined);
  const result = mayHaveCrashed
    ? await runBatchWithCrashMarker(scope, first.eventId, tasks)
    : await runBatch(scope, tasks);
  const firstUndone = tasks[doneCount(result)];
  return firstUndone ? taskPerChange.indexOf(firstUndone) : changes.length;
}
