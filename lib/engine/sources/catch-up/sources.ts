import { doneCount, runBatchWithCrashMarker } from '../../calls/batch.ts';
import type { Task } from '../../calls/deliver.ts';
import { FAILURES, summaryOf, triggerOf } from '../../calls/failures.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { Change } from '../../../core/trigger.ts';
import { contentHash } from '../../../core/items/content.ts';
import { isExpired } from '../../../core/items/documents.ts';
import type { Item } from '../../../core/items/item.ts';
import { idOf, keyOf } from '../../../core/items/keys.ts';
import type { Control } from '../../state/control.ts';
import { keyOfRow, number, numberIn, rowKey } from '../../state/rows.ts';
import { deliverChanges } from '../stream/changes.ts';
import { parkedKey } from '../stream/parking.ts';
import { moveWatermark, readCurrent } from '../stream/watermark.ts';
import { readProgress, saveProgress, type Job } from './jobs.ts';

/** Delivers the next page of a job and saves how far it got. */
export type Source = (
  scope: InvocationScope,
  job: Job,
  control: Control,
) => Promise<'more' | 'done' | 'stalled'>;

const PAGE = 1000;

const backfill: Source = async (scope, job, control) => {
  const { requests, revision, tables, host } = scope;
  const source = revision.tables[revision.spec.source.table]!;
  const { cursor, count } = await readProgress(scope.state, job);
  const { Items = [], LastEvaluatedKey } = await requests.dynamo('Scan', {
    TableName: source.name,
    ConsistentRead: true,
    Segment: job.segment,
    TotalSegments: control.backfill!.segments,
    ExclusiveStartKey: cursor,
    Limit: PAGE,
  });
  await moveWatermark(scope);
  const time = host.clock.now();
  // Items that the function has itself created since the deploy would keep the scan chasing its own tail.
  const changes = Items.filter(
    (item) => !isExpired(source, item, time) && (tables.marks.ownMark(item)?.born ?? 0) < job.since,
  ).map((item): Change => ({
    kind: 'change',
    eventId: `scan ${job.since} ${contentHash(item)}`,
    id: idOf(source, item),
    time,
    item,
  }));
  const name = `${job.since} ${job.segment} ${JSON.stringify(cursor)}`;
  const done = doneCount(
    await runBatchWithCrashMarker(
      scope,
      name,
      changes.map((trigger) => ({ trigger })),
    ),
  );
  if (done === 0 && changes.length > 0) return 'stalled';
  const next = done === changes.length ? LastEvaluatedKey : keyOf(source, changes[done - 1]!.id);
  await scope.tidy((state) => saveProgress(state, job, { done: !next, cursor: next, count: count + done }));
  return next ? 'more' : 'done';
};

const parked: Source = async (scope, job, control) => {
  const [row] = await scope.state.first(parkedKey(job.since), 1);
  if (!row) return 'done';
  const skipped = numberIn(row, 'done') ?? 0;
  const changes = (await scope.state.payloadOf<Change[]>(row)).slice(skipped);
  const done = await deliverChanges(scope, changes, {
    watermarked: control.watermarked === true,
    suspect: true,
  });
  if (done === 0) return 'stalled';
  const update = {
    expression: 'SET #done = :done',
    condition: 'attribute_exists(#pk)',
    values: { ':done': number(skipped + done) },
  };
  await scope.tidy((state) =>
    done === changes.length ? state.deleteWithPayload(row) : state.update(keyOfRow(row), update),
  );
  return 'more';
};

const replay: Source = async (scope, job) => {
  const { cursor, count } = await readProgress(scope.state, job);
  const page = await scope.state.first(FAILURES, 100, cursor);
  // One that has failed again in this replay is not tried a third time.
  const rows = page.filter((row) => summaryOf(row).at <= job.since);
  const tasks = await Promise.all(rows.map((row) => replayTask(scope, row)));
  await moveWatermark(scope);
  const result = await runBatchWithCrashMarker(scope, `${job.since} ${JSON.stringify(cursor)}`, tasks);
  const done = doneCount(result);
  const last = done === rows.length ? page.at(-1) : rows[done - 1];
  await scope.tidy(async (state) => {
    await Promise.all(
      rows.filter((_, index) => result[index] === 'handled').map((row) => state.deleteWithPayload(row)),
    );
    await saveProgress(state, job, {
      done: page.length === 0,
      cursor: last ? rowKey(keyOfRow(last)) : cursor,
      count: count + done,
    });
  });
  return page.length === 0 ? 'done' : last ? 'more' : 'stalled';
};

/** The item may have changed since it failed, and an older version must not follow a newer one. */
async function replayTask(scope: InvocationScope, row: Item): Promise<Task> {
  const original = await triggerOf(scope.state, row);
  if (original.kind === 'timer') return { trigger: original };
  const item = await readCurrent(scope, original.id);
  const trigger = item
    ? { ...original, item, expired: undefined }
    : { ...original, item, previous: original.item ?? original.previous };
  return { trigger, original };
}

export const sources: Record<Job['kind'], Source> = { backfill, parked, replay };
