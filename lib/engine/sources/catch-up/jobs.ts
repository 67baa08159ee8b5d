import type { Item } from '../../../core/items/item.ts';
import { jsonIn, type RowKey } from '../../state/rows.ts';
import type { StateTable } from '../../state/state-table.ts';

/** One worker's share of a round. `since` names the backfill, parking or replay. */
export interface Job {
  readonly kind: 'backfill' | 'parked' | 'replay';
  readonly since: number;
  readonly segment: number;
  readonly round: string;
}

export interface Progress {
  readonly done: boolean;
  /** How many items have been delivered. */
  readonly count: number;
  /** The key of the last of them. */
  readonly cursor?: Item;
}

type Share = Omit<Job, 'round'>;

export function progressKey({ kind, since, segment }: Share): RowKey {
  return { pk: `progress#${kind}#${since}`, sk: String(segment) };
}

export async function readProgress(state: StateTable, share: Share): Promise<Progress> {
  return jsonIn<Progress>(await state.get(progressKey(share)), 'progress') ?? { done: false, count: 0 };
}

export function saveProgress(state: StateTable, share: Share, progress: Progress): Promise<void> {
  return state.put(progressKey(share), { progress: { S: JSON.stringify(progress) } });
}

export function backfillShares({ since, segments }: { since: number; segments: number }): Share[] {
  return Array.from({ length: segments }, (_, segment) => ({ kind: 'backfill', since, segment }));
}
