import { SECOND } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import { FAILURES } from '../calls/failures.ts';
import { CONTROL_KEY, isOpen, readControl } from '../state/control.ts';
import { notifyPoller } from '../state/poller-lease.ts';
import { keyOfRow } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import { startCatchUp } from './executions.ts';
import { changeIfLocked, holdsLock, type LockedControl } from './operation.ts';
import type { Step, StepContext } from './step.ts';
import { UNDO_SHARDS, undoPk } from './undo-log.ts';

/** One task deletes rows for this long, and the state machine calls it again for the rest. */
const SLICE_MS = 20 * SECOND;
const PAGE_SIZE = 2000;

/**
 * The Clean task, which ends every operation. It restarts the timers and the catch-up work if the gate is open,
 * deletes the rows that are no longer needed, and releases the lock.
 */
export async function clean(context: StepContext): Promise<Step> {
  const { host, state, execution, data } = context;
  // The previous task has worked out how the execution ends, since the row cannot say once the lock is released.
  const previous = data.step!;
  const { afterwards = 'Fail', message } = previous;
  const end: Step = { next: afterwards, seconds: 0, message };

  const control = await readControl(state);
  if (!holdsLock(context, control)) return end;
  if (control.pausedByRollback !== undefined) host.telemetry.metric('PausedByRollback', 1);
  await restartWork(context, control);
  const finished = await deleteObsoleteRows(context, control);
  if (!finished) return previous;

  await changeIfLocked(context, (current) => ({ ...current, operation: undefined }));
  const level = control.operation.outcome?.error === undefined ? 'info' : 'error';
  host.telemetry.report(level, message!, { execution });
  return end;
}

/** The stream needs no such help, as Lambda keeps delivering its batches. */
async function restartWork({ host, state, execution }: StepContext, control: LockedControl): Promise<void> {
  if (!isOpen(control)) return;
  try {
    await Promise.all([
      notifyPoller(state, host.clock, control.wiring),
      startCatchUp(state, control, execution + control.operation.id),
    ]);
  } catch (error) {
    // This error may be what ended the operation's first execution. If it also ended each one that takes over,
    // the lock would never be released.
    if (control.operation.id === execution) throw error;
    host.telemetry.report('warn', 'The sweep will set the function going', { cause: messageOf(error) });
  }
}

/** Returns false if time ran out, and the task must run again. */
async function deleteObsoleteRows(context: StepContext, control: LockedControl): Promise<boolean> {
  const { host, state } = context;
  const until = host.clock.now() + SLICE_MS;
  for await (const rows of obsoleteRows(state, control)) {
    if (rows.length === 0) continue;
    // If another execution has taken over, a new deploy may have begun, and these may be its rows.
    if (!holdsLock(context, await readControl(state))) break;
    await Promise.all(rows.map((row) => state.deleteWithPayload(row)));
    if (host.clock.now() > until) return false;
  }
  return true;
}

/** Nearly every row of an undeployed function, and otherwise the operation's undo log. */
async function* obsoleteRows(state: StateTable, control: LockedControl): AsyncGenerator<Item[]> {
  const { operation } = control;
  if (control.state === 'undeployed') {
    // Only a scan finds every timer, because their index lags.
    for await (const rows of state.scan({ ProjectionExpression: 'pk, sk', Limit: PAGE_SIZE }))
      yield rows.filter((row) => !survivesUndeploy(row));
  } else if (operation.claim) {
    for (let shard = 0; shard < UNDO_SHARDS; shard++)
      yield* state.pages(undoPk(operation.id, shard), PAGE_SIZE);
  }
}

/** Failures stay, with the parts of their payloads, so that a later deploy can replay them. */
function survivesUndeploy(row: Item): boolean {
  const { pk } = keyOfRow(row);
  return pk === CONTROL_KEY.pk || pk.startsWith(FAILURES);
}
