import { digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { stringIn, type RowKey } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import type { JournalChunk, WithJournal } from './exact/journal.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Change, type TimerFiring } from '../../core/trigger.ts';

/** The `pk` that all failure rows share. */
export const FAILURES = 'failure';

export interface FailureSummary extends SerializedError {
  /** The item's id or the timer's reference. */
  readonly id: string;
  readonly handler: string;
  /** When it failed, in epoch milliseconds. */
  readonly at: number;
  readonly revision: string;
}

/**
 * Stores a failure with its whole trigger, and with the `journal` of the effects that a replay must not repeat. The key
 * comes from the event, so failing twice leaves one row.
 */
export async function keepFailure(
  scope: InvocationScope,
  trigger: Change | TimerFiring,
  thrown: SerializedError,
  journal?: readonly JournalChunk[],
): Promise<void> {
  const id = trigger.kind === 'change' ? trigger.id : trigger.reference;
  const handler = handlerOf(trigger);
  const summary: FailureSummary = {
    id,
    handler,
    ...thrown,
    at: scope.host.clock.now(),
    revision: scope.revision.id,
  };
  await scope.state.putWithPayload(failureKey(trigger.eventId), { failure: { S: JSON.stringify(summary) } }, {
    ...trigger,
    journal,
  } satisfies WithJournal<Change | TimerFiring>);
  scope.host.telemetry.report('error', `${handler} failed`, { id, ...thrown });
  scope.record('Failed');
}

export function failureKey(eventId: string): Required<RowKey> {
  return { pk: FAILURES, sk: digest(eventId) };
}

export function summaryOf(row: Item): FailureSummary {
  return JSON.parse(stringIn(row, 'failure')) as FailureSummary;
}

export function triggerOf(state: StateTable, row: Item): Promise<WithJournal<Change | TimerFiring>> {
  return state.payloadOf(row);
}
