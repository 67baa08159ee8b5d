import { FAILURES, summaryOf, triggerOf, type FailureSummary } from '../calls/failures.ts';
import { backfillShares, readProgress } from '../sources/catch-up/jobs.ts';
import { toDocument } from '../../core/items/documents.ts';
import type { Item } from '../../core/items/item.ts';
import { parse } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import { firingOf, TIMER_PREFIX } from '../state/timer-rows.ts';
import { readControl, type Control, type State } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';

export interface Status {
  /** The last four last only as long as an operation does. */
  readonly state: State | 'deploying' | 'pausing' | 'undeploying' | 'undoing';
  readonly revision?: string;
  readonly pausedAt?: Date;
  /** The error that kept a stack rollback from running the function again. */
  readonly pausedByRollback?: string;
  readonly backfill?: { readonly items: number; readonly segments: number; readonly segmentsDone: number };
  /** Records have been saved from the stream's 24-hour limit, and are handled first. */
  readonly parked: boolean;
  readonly replaying: boolean;
}

export async function readStatus(state: StateTable): Promise<Status> {
  const control = await readControl(state);
  const { revision, pausedAt, pausedByRollback, backfill, parking, replay } = control;
  const progress =
    backfill && (await Promise.all(backfillShares(backfill).map((share) => readProgress(state, share))));
  return {
    state: stateOf(control),
    revision: revision?.id,
    pausedAt: pausedAt === undefined ? undefined : new Date(pausedAt),
    pausedByRollback,
    backfill: progress && {
      items: progress.reduce((sum, { count }) => sum + count, 0),
      segments: progress.length,
      segmentsDone: progress.filter(({ done }) => done).length,
    },
    parked: parking !== undefined,
    replaying: replay !== undefined,
  };
}

function stateOf({ state, operation }: Control): Status['state'] {
  if (operation?.phase === 'undoing') return 'undoing';
  return operation?.phase === 'closed'
    ? ({ deployed: 'deploying', paused: 'pausing', undeployed: 'undeploying' } as const)[operation.goal]
    : state;
}

export interface PendingTimer {
  readonly callback: string;
  readonly reference: string;
  readonly due: Date;
  readonly context: unknown;
}

/** Earliest first. It scans the table, as the index lags. */
export async function listTimers(state: StateTable): Promise<PendingTimer[]> {
  const timers: PendingTimer[] = [];
  for await (const rows of state.scan({
    FilterExpression: 'begins_with(pk, :prefix)',
    ExpressionAttributeValues: { ':prefix': { S: TIMER_PREFIX } },
  })) {
    for (const { callback, reference, due, context } of rows.map(firingOf))
      timers.push({ callback, reference, due: new Date(due), context: parse(context) });
  }
  return timers.sort((a, b) => a.due.getTime() - b.due.getTime());
}

export interface Failure extends Omit<FailureSummary, 'at'> {
  readonly at: Date;
  /** The item as the change left it, and as it was before. */
  readonly doc?: unknown;
  readonly previous?: unknown;
  /** A timer's context. */
  readonly context?: unknown;
}

export async function hasFailures(state: StateTable): Promise<boolean> {
  const rows = await state.first(FAILURES, 1);
  return rows.length > 0;
}

/** Oldest first. */
export async function listFailures(state: StateTable, limit = Infinity): Promise<Failure[]> {
  const { revision } = await readControl(state);
  const document = (item: Item | undefined): unknown =>
    item && toDocument(revision!.tables[revision!.spec.source.table]!, item, moduleCodec);
  const failureOf = async (row: Item): Promise<Failure> => {
    const [summary, trigger] = [summaryOf(row), await triggerOf(state, row)];
    const event =
      trigger.kind === 'timer'
        ? { context: parse(trigger.context) }
        : { doc: document(trigger.item), previous: document(trigger.previous) };
    return { ...summary, at: new Date(summary.at), ...event };
  };
  const failures: Failure[] = [];
  for await (const rows of state.pages(FAILURES)) {
    failures.push(...(await Promise.all(rows.slice(0, limit - failures.length).map(failureOf))));
    if (failures.length >= limit) break;
  }
  return failures.sort((a, b) => a.at.getTime() - b.at.getTime());
}
