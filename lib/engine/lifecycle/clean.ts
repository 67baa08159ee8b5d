import { FAILURES } from '../calls/failures.ts';
import { SECOND } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import { changeControl, isOpen, readControl } from '../state/control.ts';
import { keyOfRow } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import { announce } from '../state/poller-lease.ts';
import { UNDO_SHARDS, undoKey } from './undo-log.ts';
import { holds, type LockedControl } from './operation.ts';
import { startCatchUp } from './start.ts';
import type { Step, StepContext } from './step.ts';

const SLICE_MS = 20 * SECOND;

/** Sets the open function going, deletes the rows that the operation made useless, and frees the lock. */
export async function clean(context: StepContext): Promise<Step> {
  const { host, state, execution, data } = context;
  const { afterwards = 'Fail', message } = data.step!;
  const control = await readControl(state);
  if (holds(context, control)) {
    if (control.pausedByRollback !== undefined) host.telemetry.metric('PausedByRollback', 1);
    if (isOpen(control)) {
      await Promise.all([
        announce(state, host.clock, control.wiring),
        startCatchUp(state, control, execution + control.operation.id),
      ]).catch((error: unknown) => {
        // If this is what ended the first execution, it must not also end the one that came to mend it.
        if (control.operation.id === execution) throw error;
        host.telemetry.report('warn', 'The sweep will set the function going', { cause: messageOf(error) });
      });
    }
    const until = host.clock.now() + SLICE_MS;
    for await (const rows of leftovers(state, control)) {
      // A later deploy may begin once another execution has taken over, and its rows must stay.
      if (rows.length > 0 && !holds(context, await readControl(state))) break;
      await Promise.all(rows.map((row) => state.deleteWithPayload(row)));
      if (rows.length > 0 && host.clock.now() > until) return data.step!;
    }
    await changeControl(state, (control) =>
      holds(context, control) ? { ...control, operation: undefined } : undefined,
    );
    host.telemetry.report(control.operation.outcome?.error === undefined ? 'info' : 'error', message!, {
      execution,
    });
  }
  return { next: afterwards, seconds: 0, message };
}

async function* leftovers(
  state: StateTable,
  { state: now, operation }: LockedControl,
): AsyncGenerator<Item[]> {
  if (now === 'undeployed') {
    // A scan, since the index of timers lags. Failures stay, for a later deploy to replay.
    const goes = (row: Item): boolean =>
      !keyOfRow(row).pk.startsWith(FAILURES) && keyOfRow(row).pk !== 'control';
    for await (const rows of state.scan({ ProjectionExpression: 'pk, sk', Limit: 2000 }))
      yield rows.filter(goes);
  } else if (operation.claim) {
    for (let shard = 0; shard < UNDO_SHARDS; shard++) yield* state.pages(undoKey(operation.id, shard), 2000);
  }
}
