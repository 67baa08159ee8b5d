import type { Task } from '../../calls/deliver.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { Change } from '../../../core/trigger.ts';
import { SECOND } from '../../../core/clock.ts';
import { sameContent } from '../../../core/items/content.ts';
import type { Item } from '../../../core/items/item.ts';
import { number, numberIn } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';
import { addressOf } from '../../../io/tables/address.ts';

/*
 * Once a handler has seen an item's current state, the stream may still hold older images of it:
 *
 *   stream    v1 ---- v2 ---------- v3
 *   scan                   v2
 *   handler                v2  (v1 would now follow v2)
 *
 * So a record up to the watermark stands for the current state. That state may be newer than records after
 * the watermark, so whoever hands it over moves the watermark past it first.
 */
const KEY = { pk: 'watermark' };
/** Allows for DynamoDB's clock being ahead of ours. */
export const WATERMARK_MARGIN_MS = 2 * SECOND;

export async function readWatermark(state: StateTable): Promise<number> {
  return numberIn(await state.get(KEY), 'time') ?? 0;
}

/** Call this after reading current states and before handing them over. */
export async function moveWatermark({ state, host }: InvocationScope): Promise<void> {
  await state.update(KEY, {
    expression: 'SET #time = :time',
    condition: 'attribute_not_exists(#time) OR #time < :time',
    values: { ':time': number(host.clock.now() + WATERMARK_MARGIN_MS) },
  });
}

export function readCurrent({ tables, revision }: InvocationScope, id: string): Promise<Item | undefined> {
  return tables.readFresh(addressOf(revision.tables[revision.spec.source.table]!, id));
}

/** The task for each change, or none where the task for an earlier change covers it. */
export async function heedWatermark(
  scope: InvocationScope,
  changes: readonly Change[],
): Promise<(Task | undefined)[]> {
  const watermark = await readWatermark(scope.state);
  const behind = new Map(
    changes.filter(({ time }) => time <= watermark).map(({ id }) => [id, [] as Change[]]),
  );
  for (const change of changes) behind.get(change.id)?.push(change);

  const collapsed = new Map<Change, Change | undefined>();
  let moved = false;
  await Promise.all(
    Array.from(behind, async ([id, group]) => {
      const current = await readCurrent(scope, id);
      // The records that this covers may come again, and must then be behind the watermark too.
      const newest = group.at(-1)!;
      if (newest.time > watermark || !sameContent(current, newest.item)) moved = true;
      // A missing item with no delete in this batch was deleted by the function itself, or has its record to come.
      const last = current
        ? { ...group[0]!, item: current, expired: undefined }
        : group.findLast(({ item }) => !item);
      collapsed.set(group[0]!, last);
    }),
  );
  if (moved) await moveWatermark(scope);
  return changes.map((change) => {
    const trigger = behind.has(change.id) ? collapsed.get(change) : change;
    return trigger && { trigger };
  });
}
