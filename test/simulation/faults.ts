import { SECOND } from '../../lib/core/clock.ts';
import type { Faults } from '../../lib/local/index.ts';
import type { Dice } from './dice.ts';

const ALL: Faults = {
  throttling: 0.08,
  unprocessed: 0.4,
  lostResponses: 0.04,
  kills: 0.02,
  redelivery: 0.2,
  splits: 0.1,
  droppedWakeUps: 0.1,
  duplicateWakeUps: 0.2,
  indexLag: 3 * SECOND,
  aliasLag: 20 * SECOND,
  transactionConflict: 0.1,
  rebatching: 0.4,
  checkpointFallback: 0.1,
};

/** A fifth of the seeds have none, which leaves a repeat hardly any excuse. */
export function randomFaults(dice: Dice): Faults {
  return dice.oneIn(5) ? {} : Object.fromEntries(Object.entries(ALL).filter(() => !dice.oneIn(3)));
}
