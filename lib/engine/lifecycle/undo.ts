import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import { Requests } from '../../io/aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { Interrupted, messageOf } from '../../core/errors.ts';
import { contentHash } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import { rowKey, keyOfRow } from '../state/rows.ts';
import { addressOf } from '../../io/tables/address.ts';
import { Tables } from '../../io/tables/tables.ts';
import { afterFailedRollback } from './decide.ts';
import { UNDO_SHARDS, undoKey, type UndoEntry } from './undo-log.ts';
import { advance, holds, nextStep, type LockedControl } from './operation.ts';
import type { Step, StepContext, UndoCursor } from './step.ts';

/** One task undoes for this long, and the state machine calls it again for the rest. */
const SLICE_MS = 20 * SECOND;
/** A table that is gone, made anew with other keys, or no longer ours to write, must not keep the function shut for good. */
const PATIENCE = 8;
const HOPELESS = new Set(['ResourceNotFoundException', 'ValidationException', 'AccessDeniedException']);

/** Puts back what a failed OnDeploy wrote, and then returns the function to its earlier state. */
export async function undo(context: StepContext): Promise<Step> {
  const { host, state } = context;
  const until = host.clock.now() + SLICE_MS;
  const quietAt = until + SLICE_MS + REQUEST_TIMEOUT_MS;
  const control = await changeControl(state, (control) => {
    if (
      !holds(context, control) ||
      control.operation.phase !== 'undoing' ||
      (control.operation.quietAt ?? 0) > host.clock.now()
    )
      return undefined;
    return {
      ...control,
      operation: { ...control.operation, quietAt, undoAttempts: (control.operation.undoAttempts ?? 0) + 1 },
    };
  });
  if (!holds(context, control) || control.operation.quietAt !== quietAt)
    return { ...nextStep(context, control), cursor: context.data.step?.cursor };

  const { cursor, abandoned } = await undoSlice(context, control.operation, until);
  const step = await advance(context, (control) => {
    const error =
      control.operation.outcome!.error! +
      (abandoned ? `\nSome of its writes could not be undone: ${abandoned}` : '');
    const operation = { ...control.operation, outcome: { error }, quietAt: undefined, undoAttempts: 0 };
    return cursor ? { ...control, operation } : restore({ ...control, operation }, host.clock.now());
  });
  return { ...step, cursor };
}

function restore(control: LockedControl, now: number): Control {
  const { rollback, candidate, outcome } = control.operation;
  const restored =
    rollback && candidate ? afterFailedRollback(control, candidate, outcome!.error!, now) : control;
  return { ...restored, operation: { ...control.operation, phase: 'cleaning' } };
}

async function undoSlice(
  { host, state, data }: StepContext,
  operation: Operation,
  until: number,
): Promise<{ cursor?: UndoCursor; abandoned?: string }> {
  if (!operation.claim) return {};
  const { revision } = operation.candidate!;
  const fence = (): Promise<void> | undefined =>
    host.clock.now() < until + SLICE_MS
      ? undefined
      : Promise.reject(new Interrupted('Undoing took too long.'));
  const tables = new Tables(host, new Requests(host, { fence }), revision.spec.source.table);
  let abandoned: string | undefined;

  async function undoEntry(row: Item): Promise<void> {
    const { table, id, wrote, restore } = await state.payloadOf<UndoEntry>(row);
    const address = addressOf(revision.tables[table] ?? state.schema, id);
    try {
      const current = await tables.readFresh(address);
      // If this swap fails, an outside writer has just changed the item, and that change stands.
      if (contentHash(current) === wrote) await tables.swap(address, current, restore);
    } catch (error) {
      if (
        operation.undoAttempts! < PATIENCE ||
        !HOPELESS.has(((error as Error).cause as Error | undefined)?.name ?? '')
      )
        throw error;
      abandoned = messageOf(error);
    }
  }

  for (
    let { shard, after } = data.step?.cursor ?? { shard: 0 };
    shard < UNDO_SHARDS;
    shard++, after = undefined
  ) {
    for await (const rows of state.pages(undoKey(operation.id, shard), 500, after)) {
      await Promise.all(rows.map(undoEntry));
      const last = rows.at(-1);
      if (last && host.clock.now() > until)
        return { cursor: { shard, after: rowKey(keyOfRow(last)) }, abandoned };
    }
  }
  return { abandoned };
}
