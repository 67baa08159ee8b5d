import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { doneCount, runBatch } from '../../calls/run-batch.ts';
import { withReceipts, type ChangeTask } from '../../calls/with-receipts.ts';
import { applyWatermark } from './watermark.ts';

export interface DeliveryOptions {
  readonly origin: 'stream' | 'stored';
  /** The control row's flag of this name. */
  readonly watermarked: boolean;
  /** The batch may have killed a process before, so it runs with a crash marker. */
  readonly mayHaveCrashed: boolean;
}

/** Delivers changes from the stream, live or parked, and returns how many at the start are done. */
export function deliverChanges(
  scope: InvocationScope,
  changes: readonly ChangeTask[],
  { origin, watermarked, mayHaveCrashed }: DeliveryOptions,
): Promise<number> {
  const name = changes[0]?.trigger.eventId ?? '';
  const regrouped = origin === 'stream' && scope.revision.spec.source.regrouped;
  return withReceipts(scope, changes, { origin, regrouped }, async (batch, open) => {
    const taskPerChange = watermarked ? await applyWatermark(scope, open) : open;
    const tasks = taskPerChange.filter((task) => task !== undefined);
    const result = mayHaveCrashed
      ? await runBatchWithCrashMarker(batch, name, tasks)
      : await runBatch(batch, tasks);
    const firstUndone = tasks[doneCount(result)];
    return firstUndone ? taskPerChange.indexOf(firstUndone) : open.length;
  });
}
