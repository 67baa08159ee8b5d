import { restoreChange, type StoredChange } from '../../../core/trigger.ts';
import type { WithJournal } from '../../calls/exact/journal.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { sourceSchema, type Control } from '../../state/control.ts';
import { keyOfRow, number, numberIn } from '../../state/rows.ts';
import { deliverChanges } from '../stream/changes.ts';
import { oldestParkedBatch } from '../stream/parking.ts';
import type { Job } from './jobs.ts';
import type { PageResult } from './source.ts';

/**
 * Delivers the oldest batch that the stream Lambda has parked. The batch's row is its own checkpoint: it counts
 * the changes that are done, and is deleted once all are.
 */
export async function deliverParkedBatch(
  scope: InvocationScope,
  job: Job,
  control: Control,
): Promise<PageResult> {
  const row = await oldestParkedBatch(scope.state, job.since);
  if (!row) return 'done';
  const doneBefore = numberIn(row, 'done') ?? 0;
  const batch = await scope.state.payloadOf<WithJournal<StoredChange>[]>(row);
  const source = sourceSchema(scope.revision).name;
  const changes = batch
    .slice(doneBefore)
    .map(({ journal, ...stored }) => ({ trigger: restoreChange(stored, source), journal }));
  const done = await deliverChanges(scope, changes, {
    origin: 'stored',
    watermarked: control.watermarked === true,
    mayHaveCrashed: true,
  });
  if (done === 0) return 'stalled';

  await scope.tidy((state) => {
    if (done === changes.length) return state.deleteWithPayload(row);
    return state.update(keyOfRow(row), {
      expression: 'SET #done = :done',
      condition: 'attribute_exists(#pk)',
      values: { ':done': number(doneBefore + done) },
    });
  });
  return 'more';
}
