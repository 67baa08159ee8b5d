import { HOUR } from '../../../core/clock.ts';
import type { Item } from '../../../core/items/item.ts';
import { isStateful } from '../../../core/spec/spec.ts';
import type { Change } from '../../../core/trigger.ts';
import type { Host } from '../../../io/aws/host.ts';
import type { WithJournal } from '../../calls/exact/journal.ts';
import { Receipts } from '../../calls/exact/receipts.ts';
import { KEEP_RECEIPTS_MS } from '../../calls/with-receipts.ts';
import { changeControl, type Control } from '../../state/control.ts';
import { GRACE_MS, PERMIT_MS } from '../../state/gate.ts';
import { number, numberIn, type RowKey } from '../../state/rows.ts';
import { StateTable } from '../../state/state-table.ts';

/*
 * A stream keeps a record for 24 hours, and a pause or an outage can last longer. So a batch that is nearly
 * that old is parked: it is copied to the state table, and then acknowledged. While the control row's `parking`
 * flag is set, the stream Lambda handles nothing, so that no later change overtakes a parked one. The catch-up
 * Lambda delivers the parked batches, and the flag is cleared when none is left.
 *
 * Clearing the flag races with a worker that is parking one more batch, which nobody would ever deliver. A row
 * of counters decides the race:
 *
 *   park           take a ticket ---- write the batch ---- count it, unless closed
 *   closeIfEmpty        read the count ---- find no batch ---- close, unless the count has moved
 *
 * If the batch is counted first, the parking stays open. If the parking closes first, the worker does not
 * acknowledge its batch, and the stream delivers it again.
 */

/** A batch of this age is parked if it cannot be handled. */
export const PARK_AFTER_MS = 20 * HOUR;
/**
 * Until this age, handling is still tried first. After a long pause, the stream's oldest record is always about
 * to turn 20 hours old. A busy function that parked it without trying would stay 20 hours behind for good.
 */
export const TRY_UNTIL_MS = 22 * HOUR;

/** Tickets give the batches their order. They are padded because sort keys are compared as text. */
const TICKET_DIGITS = 16;

/** Returns true if the changes are now stored, so that the stream may forget them. */
export async function park(
  host: Host,
  { parking, revision }: Control,
  changes: readonly Change[],
): Promise<boolean> {
  const state = new StateTable(host);
  if (!parking) {
    await beginParking(host, state);
    return false;
  }
  const { since } = parking;
  // Until every permit from before the flag has run out, a worker could handle these items' later changes.
  if (host.clock.now() < since + PERMIT_MS + GRACE_MS) return false;

  const open = revision && isStateful(revision.spec) ? await withoutCompleted(host, state, changes) : changes;
  if (open.length === 0) return true;
  const ticket = await incrementUnlessClosed(state, since, 'tickets');
  if (ticket === undefined) return false;
  const key = { pk: batchesPk(since), sk: String(ticket).padStart(TICKET_DIGITS, '0') };
  await state.putWithPayload(key, {}, open);
  const count = await incrementUnlessClosed(state, since, 'batches');
  if (count === undefined) return false;
  host.telemetry.metric('Parked', open.length);
  return true;
}

/** A pause can outlast the stream's receipts, so what they say of each change is parked with it. */
async function withoutCompleted(
  host: Host,
  state: StateTable,
  changes: readonly Change[],
): Promise<WithJournal<Change>[]> {
  const receipts = await Receipts.find(state, changes, {
    expiresAt: host.clock.now() + KEEP_RECEIPTS_MS.stream,
  });
  await receipts.carryForward(changes.length, state);
  const open = changes.filter((change) => !receipts.isDone(change));
  return open.map((change) => ({ ...change, journal: receipts.journalOf(change) }));
}

export async function oldestParkedBatch(state: StateTable, since: number): Promise<Item | undefined> {
  const [row] = await state.first(batchesPk(since), 1);
  return row;
}

/** Closes the parking if no batch is left in it. Returns whether it is closed, so that the flag may be cleared. */
export async function closeIfEmpty(state: StateTable, since: number): Promise<boolean> {
  const counters = await state.get(countersKey(since));
  if (counters?.['closed']) return true;
  if (await oldestParkedBatch(state, since)) return false;
  const closed = await state.update(countersKey(since), {
    expression: 'SET #closed = :yes',
    condition: 'attribute_not_exists(#batches) OR #batches = :seen',
    values: { ':yes': { BOOL: true }, ':seen': number(numberIn(counters, 'batches') ?? 0) },
  });
  return closed !== undefined;
}

/** Sets the flag. The new epoch ends the permits of the workers that are running. */
async function beginParking(host: Host, state: StateTable): Promise<void> {
  await changeControl(state, (control) => {
    if (control.parking || control.state === 'undeployed') return undefined;
    return { ...control, parking: { since: host.clock.now() }, epoch: control.epoch + 1 };
  });
}

/** Returns the counter's new value, or undefined if the parking is closed. */
async function incrementUnlessClosed(
  state: StateTable,
  since: number,
  counter: 'tickets' | 'batches',
): Promise<number | undefined> {
  const counters = await state.update(countersKey(since), {
    expression: `ADD #${counter} :one`,
    condition: 'attribute_not_exists(#closed)',
    values: { ':one': number(1) },
  });
  return numberIn(counters, counter);
}

function batchesPk(since: number): string {
  return `parked#${since}`;
}

function countersKey(since: number): RowKey {
  return { pk: `lot#${since}` };
}
