import { parse } from '../../core/items/json.ts';
import type { StateTable } from '../state/state-table.ts';
import { firingOf, TIMER_PREFIX } from '../state/timer-rows.ts';

export interface PendingTimer {
  readonly callback: string;
  readonly reference: string;
  readonly due: Date;
  readonly context: unknown;
}

/** Lists the pending timers, earliest first. It scans the table, because the index of due times lags. */
export async function listTimers(state: StateTable): Promise<PendingTimer[]> {
  const pages = state.scan({
    FilterExpression: 'begins_with(pk, :prefix)',
    ExpressionAttributeValues: { ':prefix': { S: TIMER_PREFIX } },
  });
  const timers: PendingTimer[] = [];
  for await (const rows of pages) {
    for (const { callback, reference, due, context } of rows.map(firingOf))
      timers.push({ callback, reference, due: new Date(due), context: parse(context) });
  }
  return timers.sort((a, b) => a.due.getTime() - b.due.getTime());
}
