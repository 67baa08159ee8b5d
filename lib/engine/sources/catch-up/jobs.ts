import type { Item } from '../../../core/items/item.ts';
import { jsonIn, type RowKey } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';

/** A part of the catch-up work that one worker does, with a checkpoint of its own. */
export interface Share {
  readonly kind: 'backfill' | 'parked' | 'replay';
  /** The `since` of the control row's flag, which tells this backfill, parking or replay from earlier ones. */
  readonly since: number;
  /** A segment of a backfill's scan. The other kinds have only segment 0. */
  readonly segment: number;
}

/** The catch-up Lambda's event: a share, handed out for one round. */
export interface Job extends Share {
  readonly round: string;
}

/** The catch-up Lambda's answer. */
export interface JobResult {
  /** The invocation made no progress at all. */
  readonly stalled: boolean;
}

/** The checkpoint of a share. */
export interface JobProgress {
  readonly done: boolean;
  /** How many items have been delivered. */
  readonly count: number;
  /** The key after which the next page begins. */
  readonly cursor?: Item;
}

export function backfillShares({ since, segments }: { since: number; segments: number }): Share[] {
  return Array.from({ length: segments }, (_, segment) => ({ kind: 'backfill', since, segment }));
}

export async function readProgress(state: StateTable, share: Share): Promise<JobProgress> {
  const row = await state.get(progressKey(share));
  return jsonIn<JobProgress>(row, 'progress') ?? { done: false, count: 0 };
}

export function saveProgress(state: StateTable, share: Share, progress: JobProgress): Promise<void> {
  return state.put(progressKey(share), { progress: { S: JSON.stringify(progress) } });
}

function progressKey({ kind, since, segment }: Share): RowKey {
  return { pk: `progress#${kind}#${since}`, sk: String(segment) };
}
