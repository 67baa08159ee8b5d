import { contentHash } from '../../../core/items/content.ts';
import { isExpired } from '../../../core/items/documents.ts';
import type { Item } from '../../../core/items/item.ts';
import { idOf, keyOf } from '../../../core/items/keys.ts';
import type { Change } from '../../../core/trigger.ts';
import { doneCount } from '../../calls/run-batch.ts';
import { runBatchWithCrashMarker } from '../../calls/crash-marker.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { withReceipts } from '../../calls/with-receipts.ts';
import { sourceSchema, type Control } from '../../state/control.ts';
import { moveWatermark } from '../stream/watermark.ts';
import { readProgress, saveProgress, type Job } from './jobs.ts';
import type { PageResult } from './source.ts';

const PAGE_SIZE = 1000;

/** Scans the next page of one segment of the source table, and hands each item to the handler as a change. */
export async function deliverBackfillPage(
  scope: InvocationScope,
  job: Job,
  control: Control,
): Promise<PageResult> {
  const source = sourceSchema(scope.revision);
  const { cursor, count } = await readProgress(scope.state, job);
  const { Items = [], LastEvaluatedKey } = await scope.requests.dynamo('Scan', {
    TableName: source.name,
    ConsistentRead: true,
    Segment: job.segment,
    TotalSegments: control.backfill!.segments,
    ExclusiveStartKey: cursor,
    Limit: PAGE_SIZE,
  });
  await moveWatermark(scope);

  const changes = changesFor(scope, job, Items);
  const tasks = changes.map((trigger) => ({ trigger }));
  const batchName = `${job.since} ${job.segment} ${JSON.stringify(cursor)}`;
  const done = await withReceipts(scope, tasks, { origin: 'stored' }, async (batch, open) =>
    doneCount(await runBatchWithCrashMarker(batch, batchName, open)),
  );

  let next = LastEvaluatedKey;
  if (done < changes.length) {
    const lastDone = changes[done - 1];
    if (!lastDone) return 'stalled';
    next = keyOf(source, lastDone.id);
  }
  await scope.tidy((state) => saveProgress(state, job, { done: !next, cursor: next, count: count + done }));
  return next ? 'more' : 'done';
}

function changesFor({ revision, tables, host }: InvocationScope, job: Job, items: Item[]): Change[] {
  const source = sourceSchema(revision);
  const time = host.clock.now();
  // A function that creates items in its own source would otherwise keep the scan going for ever.
  const isOwnNewItem = (item: Item): boolean => (tables.marks.ownMark(item)?.born ?? 0) >= job.since;
  return items
    .filter((item) => !isExpired(source, item, time) && !isOwnNewItem(item))
    .map((item) => ({
      kind: 'change',
      eventId: `scan ${job.since} ${contentHash(item)}`,
      source: source.name,
      id: idOf(source, item),
      time,
      item,
    }));
}
