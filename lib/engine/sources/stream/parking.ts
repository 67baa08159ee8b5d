import type { Change } from '../../../core/trigger.ts';
import { HOUR } from '../../../core/clock.ts';
import type { Host } from '../../../io/aws/host.ts';
import { changeControl, type Control } from '../../state/control.ts';
import { GRACE_MS, PERMIT_MS } from '../../state/gate.ts';
import { number, numberIn } from '../../state/rows.ts';
import { StateTable } from '../../state/state-table.ts';

/** The stream keeps a record for 24 hours. One that cannot be handled at this age moves to the state table. */
export const PARK_AFTER_MS = 20 * HOUR;
/**
 * Until this age it is still tried. After a long pause the stream's oldest record is always about to turn 20
 * hours, so a busy function that parked it untried would stay 20 hours behind for good.
 */
export const TRY_UNTIL_MS = 22 * HOUR;

/*
 * Batches are parked under the time at which the flag went up, in the order of their tickets. A worker takes
 * a ticket, writes its batch and then counts it. The lot closes only if the count has not moved since it was
 * seen empty, and a closed lot counts nothing, so no acknowledged batch is ever left behind.
 */
export const parkedKey = (since: number): string => `parked#${since}`;
const lotKey = (since: number): { pk: string } => ({ pk: `lot#${since}` });
const STILL_OPEN = 'attribute_not_exists(#closed)';

/** Says whether the changes are now kept, so that the stream may forget them. */
export async function park(host: Host, { parking }: Control, changes: readonly Change[]): Promise<boolean> {
  const state = new StateTable(host);
  if (!parking) {
    await changeControl(state, (control) =>
      control.parking || control.state === 'undeployed'
        ? undefined
        : { ...control, parking: { since: host.clock.now() }, epoch: control.epoch + 1 },
    );
    return false;
  }
  // Until every permit from before the flag has run out, a worker could handle these items' later changes.
  if (host.clock.now() < parking.since + PERMIT_MS + GRACE_MS) return false;

  const bump = async (counter: string): Promise<number | undefined> => {
    const update = {
      expression: `ADD #${counter} :one`,
      condition: STILL_OPEN,
      values: { ':one': number(1) },
    };
    return numberIn(await state.update(lotKey(parking.since), update), counter);
  };
  const ticket = await bump('tickets');
  if (ticket === undefined) return false;
  await state.putWithPayload(
    { pk: parkedKey(parking.since), sk: String(ticket).padStart(16, '0') },
    {},
    changes,
  );
  if ((await bump('batches')) === undefined) return false;
  host.telemetry.metric('Parked', changes.length);
  return true;
}

/** Closes the lot if nothing is parked in it, and says whether it is closed. */
export async function closeIfEmpty(state: StateTable, since: number): Promise<boolean> {
  const lot = await state.get(lotKey(since));
  if (lot?.['closed']) return true;
  if ((await state.first(parkedKey(since), 1)).length > 0) return false;
  const closed = await state.update(lotKey(since), {
    expression: 'SET #closed = :yes',
    condition: 'attribute_not_exists(#batches) OR #batches = :seen',
    values: { ':yes': { BOOL: true }, ':seen': number(numberIn(lot, 'batches') ?? 0) },
  });
  return closed !== undefined;
}
