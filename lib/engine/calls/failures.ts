import { digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { jsonIn } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, subjectOf, type Change, type TimerFiring } from '../../core/trigger.ts';

export const FAILURES = 'failure';

export interface FailureSummary extends SerializedError {
  /** The item's id or the timer's reference. */
  readonly id: string;
  readonly handler: string;
  /** When it failed, in epoch milliseconds. */
  readonly at: number;
  readonly revision: string;
}

/** Keeps the event whole. Its key comes from the event, so failing twice leaves one failure. */
export async function keepFailure(
  scope: InvocationScope,
  trigger: Change | TimerFiring,
  thrown: SerializedError,
): Promise<void> {
  const [id, handler] = [subjectOf(trigger)!, handlerOf(trigger)];
  const summary: FailureSummary = {
    id,
    handler,
    ...thrown,
    at: scope.host.clock.now(),
    revision: scope.revision.id,
  };
  await scope.state.putWithPayload(
    { pk: FAILURES, sk: digest(trigger.eventId) },
    { failure: { S: JSON.stringify(summary) } },
    trigger,
  );
  scope.host.telemetry.report('error', `${handler} failed`, { id, ...thrown });
  scope.record('Failed');
}

export function summaryOf(row: Item): FailureSummary {
  return jsonIn<FailureSummary>(row, 'failure')!;
}

export function triggerOf(state: StateTable, row: Item): Promise<Change | TimerFiring> {
  return state.payloadOf(row);
}
