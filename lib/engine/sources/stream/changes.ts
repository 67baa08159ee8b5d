import type { Change } from '../../../core/trigger.ts';
import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { WithJournal } from '../../calls/exact/journal.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { doneCount, runBatch } from '../../calls/run-batch.ts';
import { withReceipts } from '../../calls/with-receipts.ts';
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
  changes: readonly WithJournal<Change>[],
  { origin, watermarked, mayHaveCrashed }: DeliveryOptions,
): Promise<number> {
  const name = changes[0]?.eventId ?? '';
  return withReceipts(scope, changes, origin, async (batch, open) => {
    const taskPerChange = watermarked ? await applyWatermark(scope, open) : open;
    const tasks = taskPerChange.filter((task) => task !== undefined);
    const result = mayHaveCrashed
      ? await runBatchWithCrashMarker(batch, name, tasks)
      : await runBatch(batch, tasks);
    const firstUndone = tasks[doneCount(result)];
    return firstUndone ? taskPerChange.indexOf(firstUndone) : open.length;
  });
}
