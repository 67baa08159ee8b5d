import { backfillShares, readProgress } from '../sources/catch-up/jobs.ts';
import { readControl, type Control, type State } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';

export interface Status {
  /** The states that end in "ing" last only as long as an operation does. */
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

const ON_THE_WAY_TO = { deployed: 'deploying', paused: 'pausing', undeployed: 'undeploying' } as const;

export async function readStatus(state: StateTable): Promise<Status> {
  const control = await readControl(state);
  return {
    state: stateOf(control),
    revision: control.revision?.id,
    pausedAt: control.pausedAt === undefined ? undefined : new Date(control.pausedAt),
    pausedByRollback: control.pausedByRollback,
    backfill: await readBackfill(state, control),
    parked: control.parking !== undefined,
    replaying: control.replay !== undefined,
  };
}

function stateOf({ state, operation }: Control): Status['state'] {
  if (operation?.phase === 'undoing') return 'undoing';
  if (operation?.phase === 'closed') return ON_THE_WAY_TO[operation.goal];
  return state;
}

async function readBackfill(state: StateTable, { backfill }: Control): Promise<Status['backfill']> {
  if (!backfill) return undefined;
  const segments = await Promise.all(backfillShares(backfill).map((share) => readProgress(state, share)));
  return {
    items: segments.reduce((sum, { count }) => sum + count, 0),
    segments: segments.length,
    segmentsDone: segments.filter(({ done }) => done).length,
  };
}
