import { digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { jsonIn } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import type { Shift } from './invocation-scope.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import { handlerOf, subjectOf, type Change, type TimerFiring } from '../../core/trigger.ts';

export const FAILURES = 'failure';

export interface FailureSummary extends Thrown {
  /** The item's id or the timer's reference. */
  readonly id: string;
  readonly handler: string;
  /** When it failed, in epoch milliseconds. */
  readonly at: number;
  readonly revision: string;
}

/** Keeps the event whole. Its key comes from the event, so failing twice leaves one failure. */
export async function keepFailure(
  shift: Shift,
  trigger: Change | TimerFiring,
  thrown: Thrown,
): Promise<void> {
  const [id, handler] = [subjectOf(trigger)!, handlerOf(trigger)];
  const summary: FailureSummary = {
    id,
    handler,
    ...thrown,
    at: shift.host.clock.now(),
    revision: shift.revision.id,
  };
  await shift.state.putWithPayload(
    { pk: FAILURES, sk: digest(trigger.eventId) },
    { failure: { S: JSON.stringify(summary) } },
    trigger,
  );
  shift.host.telemetry.report('error', `${handler} failed`, { id, ...thrown });
  shift.count('Failed');
}

export function summaryOf(row: Item): FailureSummary {
  return jsonIn<FailureSummary>(row, 'failure')!;
}

export function triggerOf(state: StateTable, row: Item): Promise<Change | TimerFiring> {
  return state.payloadOf(row);
}
