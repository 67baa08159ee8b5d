import { SECOND } from '../../../core/clock.ts';
import { sameContent } from '../../../core/items/content.ts';
import type { Item } from '../../../core/items/item.ts';
import type { Change } from '../../../core/trigger.ts';
import { addressOf } from '../../../io/tables/address.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { ChangeTask } from '../../calls/with-receipts.ts';
import { sourceSchema } from '../../state/control.ts';
import { number, numberIn } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';

/*
 * A backfill or a replay hands the handler an item's current state, while the stream may still hold older
 * images of that item. Delivering those afterwards would take the handler back in time:
 *
 *   stream    v1 ---- v2 ---------- v3
 *   scan                   v2
 *   handler                v2  (v1 would now follow v2)
 *
 * The watermark prevents that. It is one time for the whole function, with two rules:
 *
 * 1. Whoever hands over a current state first moves the watermark past the present.
 * 2. A record up to the watermark is delivered with the item's current state in place of its own image.
 *
 * The second rule itself hands over a current state, which may be newer than some records after the watermark.
 * Then the first rule applies again, and so the watermark moves on until the stream has caught up.
 */
const KEY = { pk: 'watermark' };
/** Allows for DynamoDB's clock being ahead of ours. */
const WATERMARK_MARGIN_MS = 2 * SECOND;

export async function readWatermark(state: StateTable): Promise<number> {
  return numberIn(await state.get(KEY), 'time') ?? 0;
}

/** Call this after reading current states and before handing them over. It never moves the watermark back. */
export async function moveWatermark({ state, host }: InvocationScope): Promise<void> {
  await state.update(KEY, {
    expression: 'SET #time = :time',
    condition: 'attribute_not_exists(#time) OR #time < :time',
    values: { ':time': number(host.clock.now() + WATERMARK_MARGIN_MS) },
  });
}

export function readCurrent({ tables, revision }: InvocationScope, id: string): Promise<Item | undefined> {
  return tables.readFresh(addressOf(sourceSchema(revision), id));
}

/** What a batch holds for an item that has a change up to the watermark. */
interface ItemChanges {
  readonly first: Change;
  last: Change;
  lastDelete?: Change;
}

/**
 * Applies the second rule to a batch, and returns one entry for each change. All the changes of an item that is
 * behind the watermark become one task, in the place of the first. The entries of the others are undefined.
 */
export async function applyWatermark(
  scope: InvocationScope,
  tasks: readonly ChangeTask[],
): Promise<(ChangeTask | undefined)[]> {
  const changes = tasks.map(({ trigger }) => trigger);
  const watermark = await readWatermark(scope.state);
  const behind = itemsBehind(watermark, changes);

  const replacements = new Map<Change, Change | undefined>();
  let mustMove = false;
  await Promise.all(
    Array.from(behind, async ([id, { first, last, lastDelete }]) => {
      const current = await readCurrent(scope, id);
      // The current state may cover records after the watermark: in this batch, which may come again, or in a
      // later one. When they come, they must be behind the watermark too.
      if (last.time > watermark || !sameContent(current, last.item)) mustMove = true;
      // If the item is gone and this batch has no delete for it, nothing is delivered. Either the function
      // deleted the item itself, or the record of the delete is still to come.
      replacements.set(first, current ? { ...first, item: current, expired: undefined } : lastDelete);
    }),
  );
  if (mustMove) await moveWatermark(scope);

  return tasks.map((task) => {
    const trigger = behind.has(task.trigger.id) ? replacements.get(task.trigger) : task.trigger;
    return trigger && { ...task, trigger };
  });
}

function itemsBehind(watermark: number, changes: readonly Change[]): Map<string, ItemChanges> {
  const ids = new Set(changes.filter(({ time }) => time <= watermark).map(({ id }) => id));
  const items = new Map<string, ItemChanges>();
  for (const change of changes) {
    if (!ids.has(change.id)) continue;
    const found: ItemChanges = items.get(change.id) ?? { first: change, last: change };
    found.last = change;
    if (!change.item) found.lastDelete = change;
    items.set(change.id, found);
  }
  return items;
}
