import { KILLED_THE_WORKER, MAX_DEATHS, reportInterruption } from '../calls/batch.ts';
import { deliver } from '../calls/deliver.ts';
import type { Shift } from '../calls/shift.ts';
import { MINUTE } from '../clock.ts';
import type { Item } from '../items/item.ts';
import { keyOfRow, number, numberIn } from '../state/rows.ts';
import { firingOf } from './rows.ts';

/**
 * Takes a due timer for this worker by moving its due time ahead, as a lease. The index lags and Lambdas
 * overlap, so only the row can say that a timer is due and free.
 */
export function claim(shift: Shift, pk: string): Promise<Item | undefined> {
  const now = shift.host.clock.now();
  return shift.state.update(
    { pk },
    {
      expression: 'SET #due = :lease ADD #claims :one',
      condition: '#due <= :now',
      values: {
        ':now': number(now),
        ':lease': number(now + shift.revision.spec.settings.timeoutMs + MINUTE),
        ':one': number(1),
      },
    },
  );
}

/** An earlier claim was never given back: its process died, perhaps of this timer. */
export function isSuspect(claimed: Item): boolean {
  return numberIn(claimed, 'claims')! > 1;
}

/** Runs a claimed timer, and says whether it is done. A suspect must be the only call in the process. */
export async function fire(shift: Shift, claimed: Item): Promise<boolean> {
  const [key, trigger] = [keyOfRow(claimed), firingOf(claimed)];
  const unchanged = { condition: '#token = :token', values: { ':token': claimed['token']! } };
  const deaths = numberIn(claimed, 'alone') ?? 0;
  try {
    if (isSuspect(claimed)) {
      const values = { ...unchanged.values, ':alone': number(deaths + 1) };
      await shift.state.update(key, { ...unchanged, expression: 'SET #alone = :alone', values });
    }
    shift.observe('TimerLateness', shift.host.clock.now() - trigger.due);
    await deliver(shift, { trigger, condemned: deaths >= MAX_DEATHS ? KILLED_THE_WORKER : undefined });
    // The callback may have armed its own reference again, and that timer has another token.
    await shift.state.deleteIf(key, unchanged.condition, unchanged.values);
    return true;
  } catch (error) {
    reportInterruption(shift, error);
    const values = {
      ...unchanged.values,
      ':due': number(trigger.due),
      ':alone': number(deaths),
      ':claims': number(numberIn(claimed, 'claims')! - 1),
    };
    await shift.tidy((state) =>
      state.update(key, {
        ...unchanged,
        expression: 'SET #due = :due, #alone = :alone, #claims = :claims',
        values,
      }),
    );
    return false;
  }
}
