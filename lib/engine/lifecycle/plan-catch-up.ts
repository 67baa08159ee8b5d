import { randomUUID } from 'node:crypto';
import { backfillShares, readProgress, type Share } from '../sources/catch-up/jobs.ts';
import { closeIfEmpty } from '../sources/stream/parking.ts';
import { changeControl, isOpen, type Control } from '../state/control.ts';
import { DRAIN_SECONDS } from '../state/gate.ts';
import type { StateTable } from '../state/state-table.ts';
import { startCatchUp } from './executions.ts';
import type { Step, StepContext } from './step.ts';

/** Keeps an execution's history far below Step Functions' limit of 25,000 events. */
const MAX_ROUNDS = 40;
/** After this many rounds without progress the execution ends. The sweep starts another a few minutes later. */
const MAX_STALLS = 3;

/**
 * The Plan task. It hands out the next round of catch-up work, and clears the flag of each kind that is done.
 * Clearing the last flag lets the stream go on.
 *
 * Each round has a random id, which is written to the control row and into the round's jobs. A worker passes the
 * gate only while the two match, so planning a new round stops any worker that is left from an earlier one.
 */
export async function planCatchUp({ state, execution, data }: StepContext): Promise<Step> {
  const { round: roundCount = 0, stalls: earlierStalls = 0 } = data.step ?? {};
  // There are no results before the first round, or after a round in which a worker crashed.
  const results = Array.isArray(data.worked) ? data.worked : undefined;
  const stalls = results?.every(({ stalled }) => stalled) ? earlierStalls + 1 : 0;
  const round = randomUUID();
  let shares: Share[] = [];
  let sameEpoch = false;

  const control = await changeControl(state, async (current) => {
    shares = [];
    // An execution takes the work over in its first round. In a later one, it yields to any that has done so.
    const superseded = roundCount > 0 && current.catchUp?.execution !== execution;
    if (!isOpen(current) || superseded) return undefined;
    const work = await nextWork(state, current);
    shares = work.shares;
    sameEpoch = current.catchUp?.epoch === current.epoch;
    if (shares.length === 0) return { ...work.control, catchUp: undefined };
    // Parked changes keep their own images. The other kinds hand over current states.
    const watermarked = current.watermarked === true || shares.some(({ kind }) => kind !== 'parked');
    return { ...work.control, watermarked, catchUp: { execution, round, epoch: current.epoch } };
  });

  if (!isOpen(control) || shares.length === 0) return succeed('Nothing is left to do.');
  if (stalls >= MAX_STALLS) return succeed('Stalled.');
  if (roundCount >= MAX_ROUNDS) {
    await startCatchUp(state, control, execution);
    return succeed('Handed over to a new execution.');
  }
  // Other workers, the stream's among them, may still hold a permit for these items. Only after a round whose
  // workers have all returned, with no new epoch since, is it certain that none does. After a stall, the same
  // wait serves as a back-off.
  const drained = results !== undefined && sameEpoch;
  return {
    next: 'Work',
    seconds: drained && stalls === 0 ? 0 : DRAIN_SECONDS,
    lambda: control.wiring.versions.catchUp,
    jobs: shares.map((share) => ({ ...share, round })),
    round: roundCount + 1,
    stalls,
  };
}

function succeed(message: string): Step {
  return { next: 'Succeed', seconds: 0, message };
}

/** The kinds of work, by their flag in the control row, in the order in which they are done. */
const KINDS = [
  { flag: 'backfill', sharesLeft: backfillLeft },
  { flag: 'parking', sharesLeft: parkingLeft },
  { flag: 'replay', sharesLeft: replayLeft },
] as const;

/** The shares of the first unfinished kind of work, and the control row without the flags of the kinds before. */
async function nextWork(state: StateTable, initial: Control): Promise<{ control: Control; shares: Share[] }> {
  let control = initial;
  for (const { flag, sharesLeft } of KINDS) {
    const shares = await sharesLeft(state, control);
    if (shares.length > 0) return { control, shares };
    control = { ...control, [flag]: undefined };
  }
  return { control, shares: [] };
}

async function backfillLeft(state: StateTable, { backfill }: Control): Promise<Share[]> {
  return backfill ? unfinished(state, backfillShares(backfill)) : [];
}

async function parkingLeft(state: StateTable, { parking }: Control): Promise<Share[]> {
  if (!parking || (await closeIfEmpty(state, parking.since))) return [];
  return [{ kind: 'parked', since: parking.since, segment: 0 }];
}

async function replayLeft(state: StateTable, { replay }: Control): Promise<Share[]> {
  return replay ? unfinished(state, [{ kind: 'replay', since: replay.since, segment: 0 }]) : [];
}

async function unfinished(state: StateTable, shares: Share[]): Promise<Share[]> {
  const progress = await Promise.all(shares.map((share) => readProgress(state, share)));
  return shares.filter((_, index) => !progress[index]?.done);
}
