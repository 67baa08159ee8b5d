import { SECOND } from '../../core/clock.ts';
import { Interrupted, messageOf } from '../../core/errors.ts';
import { contentHash } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import { awsErrorCode } from '../../io/aws/error-codes.ts';
import { Requests, type Fence } from '../../io/aws/requests.ts';
import { addressOf } from '../../io/tables/address.ts';
import { Tables } from '../../io/tables/tables.ts';
import type { Control, Operation } from '../state/control.ts';
import { keyOfRow, rowKey } from '../state/rows.ts';
import { afterFailedRollback } from './decide.ts';
import { changeIfLocked, holdsLock, nextStep, type LockedControl } from './operation.ts';
import type { Step, StepContext, UndoCursor } from './step.ts';
import { UNDO_SHARDS, undoPk, type UndoEntry } from './undo-log.ts';

/*
 * The undo log (see undo-log.ts) may be long, so each Undo task applies one slice of it.
 *
 * Undo must not run beside a write of OnDeploy, or it could miss that write. Nor may a write of undo land after
 * the gate has opened again. The operation's `quietAt` serves both ends. Whoever is about to write first records
 * when its last request could land, and clears that on an orderly end. A slice begins only after that time.
 *
 *   start        + SLICE          + OVERRUN            + REQUEST_TIMEOUT
 *     |--------------|-----------------|-----------------------|
 *      pages start    a page may finish requests may still land  quietAt
 */
const SLICE_MS = 20 * SECOND;
const OVERRUN_MS = 20 * SECOND;
const PAGE_SIZE = 500;

/**
 * These errors mean that a table is gone, has been made anew with other keys, or is no longer ours to write.
 * That must not keep the gate shut for good, so from the attempt below on, such entries are given up and reported.
 */
const PERMANENT_ERRORS = new Set<string | undefined>([
  'ResourceNotFoundException',
  'ValidationException',
  'AccessDeniedException',
]);
const GIVE_UP_AT_ATTEMPT = 8;

interface SliceResult {
  /** Where the next slice begins. It is absent once the whole log has been applied. */
  readonly cursor?: UndoCursor;
  /** Why an entry was given up, if one was. */
  readonly abandoned?: string;
}

/** The Undo task. It puts back what a failed OnDeploy wrote, and then returns the function to its earlier state. */
export async function undo(context: StepContext): Promise<Step> {
  const { clock } = context.host;
  const until = clock.now() + SLICE_MS;
  const quietAt = until + OVERRUN_MS + REQUEST_TIMEOUT_MS;

  const begun = await changeIfLocked(context, (control) => beginSlice(control, quietAt, clock.now()));
  const hasSlice = holdsLock(context, begun) && begun.operation.quietAt === quietAt;
  if (!hasSlice) return { ...nextStep(context, begun), cursor: context.data.step?.cursor };

  const result = await applySlice(context, begun.operation, until);
  const ended = await changeIfLocked(context, (control) => endSlice(control, result, clock.now()));
  return { ...nextStep(context, ended), cursor: result.cursor };
}

function beginSlice(control: LockedControl, quietAt: number, now: number): Control | undefined {
  const { operation } = control;
  const isQuiet = (operation.quietAt ?? 0) <= now;
  if (operation.phase !== 'undoing' || !isQuiet) return undefined;
  const undoAttempts = (operation.undoAttempts ?? 0) + 1;
  return { ...control, operation: { ...operation, quietAt, undoAttempts } };
}

function endSlice(control: LockedControl, { cursor, abandoned }: SliceResult, now: number): Control {
  // An operation enters the phase `undoing` only together with an error.
  let error = control.operation.outcome!.error!;
  if (abandoned) error += `\nSome of its writes could not be undone: ${abandoned}`;
  const operation = { ...control.operation, outcome: { error }, quietAt: undefined, undoAttempts: 0 };
  if (cursor) return { ...control, operation };

  // Nothing was committed, so the row still has the earlier state. Only a rollback cannot return to that.
  const { rollback, candidate } = operation;
  const restored = rollback && candidate ? afterFailedRollback(control, candidate, error, now) : control;
  return { ...restored, operation: { ...operation, phase: 'cleaning' } };
}

async function applySlice(
  { host, state, data }: StepContext,
  { id: operationId, claim, candidate, undoAttempts = 0 }: Operation,
  until: number,
): Promise<SliceResult> {
  // OnDeploy never began, so there is no log.
  if (!claim || !candidate) return {};
  const { revision } = candidate;
  const fence: Fence = () => {
    if (host.clock.now() < until + OVERRUN_MS) return undefined;
    return Promise.reject(new Interrupted('Undoing took too long.'));
  };
  const tables = new Tables(host, new Requests(host, { fence }), revision.spec.source.table);
  let abandoned: string | undefined;

  async function applyEntry(row: Item): Promise<void> {
    const { table, id, wrote, restore } = await state.payloadOf<UndoEntry>(row);
    // The entry for a timer names the state table.
    const address = addressOf(revision.tables[table] ?? state.schema, id);
    try {
      const current = await tables.readFresh(address);
      // If this swap is refused, an outside writer has just changed the item, and that change stands.
      if (contentHash(current) === wrote) await tables.swap(address, current, restore);
    } catch (error) {
      const giveUp = undoAttempts >= GIVE_UP_AT_ATTEMPT && PERMANENT_ERRORS.has(awsErrorCode(error));
      if (!giveUp) throw error;
      abandoned = messageOf(error);
    }
  }

  const start = data.step?.cursor ?? { shard: 0 };
  for (let shard = start.shard; shard < UNDO_SHARDS; shard++) {
    const after = shard === start.shard ? start.after : undefined;
    for await (const rows of state.pages(undoPk(operationId, shard), PAGE_SIZE, after)) {
      await Promise.all(rows.map(applyEntry));
      const last = rows.at(-1);
      if (last && host.clock.now() > until)
        return { cursor: { shard, after: rowKey(keyOfRow(last)) }, abandoned };
    }
  }
  return { abandoned };
}
