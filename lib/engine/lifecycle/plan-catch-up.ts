import { randomUUID } from 'node:crypto';
import { startCatchUp } from './start.ts';
import type { Step, StepContext } from './step.ts';
import { changeControl, isOpen, type Control } from '../state/control.ts';
import { DRAIN_SECONDS } from '../state/gate.ts';
import type { StateTable } from '../state/state-table.ts';
import { closeIfEmpty } from '../sources/stream/parking.ts';
import { backfillShares, readProgress, type Job } from '../sources/catch-up/jobs.ts';

/** Keeps an execution's history far below Step Functions' 25,000 events. */
const MAX_ROUNDS = 40;
/** After this many rounds without progress the sweep tries again, a few minutes later. */
const MAX_STALLS = 3;

/** Hands out the next round of catch-up work, and lets the stream go on once there is none. */
export async function plan({ state, execution, data }: StepContext): Promise<Step> {
  const { round: rounds = 0, stalls: earlierStalls = 0 } = data.step ?? {};
  const worked = Array.isArray(data.worked) ? (data.worked as { stalled: boolean }[]) : undefined;
  const stalls = worked?.every(({ stalled }) => stalled) ? earlierStalls + 1 : 0;
  const round = randomUUID();
  let jobs: Job[] = [];
  let drained = false;

  const control = await changeControl(state, async (control) => {
    jobs = [];
    // The newest execution takes over; a first round that finds its own name is a repeat.
    if (!isOpen(control) || (rounds > 0 && control.catchUp?.execution !== execution)) return undefined;
    const { remaining, shares } = await nextWork(state, control);
    jobs = shares.map((share) => ({ ...share, round }));
    drained = worked !== undefined && control.catchUp?.epoch === control.epoch;
    if (jobs.length === 0) return { ...remaining, catchUp: undefined };
    const watermarked = control.watermarked === true || jobs[0]!.kind !== 'parked';
    return { ...remaining, watermarked, catchUp: { execution, round, epoch: control.epoch } };
  });

  if (jobs.length === 0 || stalls >= MAX_STALLS)
    return {
      next: 'Succeed',
      seconds: 0,
      message: jobs.length === 0 ? 'Nothing is left to do.' : 'Stalled.',
    };
  if (rounds >= MAX_ROUNDS) {
    await startCatchUp(state, control, execution);
    return { next: 'Succeed', seconds: 0, message: 'Handed over to a new execution.' };
  }
  // Unless every worker of the last round has returned, some may still hold a permit. So may the stream's.
  const seconds = drained && stalls === 0 ? 0 : DRAIN_SECONDS;
  return { next: 'Work', seconds, lambda: control.wiring!.versions.catchUp, jobs, round: rounds + 1, stalls };
}

/** The first kind of work that is unfinished, and the control row without the kinds that are done. */
async function nextWork(
  state: StateTable,
  control: Control,
): Promise<{ remaining: Control; shares: Omit<Job, 'round'>[] }> {
  const unfinished = async (shares: Omit<Job, 'round'>[]): Promise<Omit<Job, 'round'>[]> => {
    const progress = await Promise.all(shares.map((share) => readProgress(state, share)));
    return shares.filter((_, index) => !progress[index]!.done);
  };
  const { backfill, parking, replay } = control;
  const kinds = {
    backfill: async () => (backfill ? unfinished(backfillShares(backfill)) : []),
    parking: async () =>
      parking && !(await closeIfEmpty(state, parking.since))
        ? [{ kind: 'parked' as const, since: parking.since, segment: 0 }]
        : [],
    replay: async () => (replay ? unfinished([{ kind: 'replay', since: replay.since, segment: 0 }]) : []),
  };
  let remaining = control;
  for (const [flag, sharesOf] of Object.entries(kinds)) {
    const shares = await sharesOf();
    if (shares.length > 0) return { remaining, shares };
    remaining = { ...remaining, [flag]: undefined };
  }
  return { remaining, shares: [] };
}
