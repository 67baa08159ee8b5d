import { randomUUID } from 'node:crypto';
import { KILLED_THE_WORKER, MAX_CRASHES, reportInterruption } from '../../calls/batch.ts';
import { deliver } from '../../calls/deliver.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { MINUTE } from '../../../core/clock.ts';
import type { Item } from '../../../core/items/item.ts';
import { keyOfRow, number, numberIn } from '../../state/rows.ts';
import { firingOf } from '../../state/timer-rows.ts';

export interface Claim {
  readonly id: string;
  readonly row: Item;
  /** An earlier claim was never given back: its process died, perhaps of this timer. */
  readonly suspect: boolean;
}

/**
 * Takes a due timer for this worker by moving its due time ahead, as a lease. The index lags and Lambdas
 * overlap, so only the row can say that a timer is due and free.
 */
export async function claim(scope: InvocationScope, pk: string): Promise<Claim | undefined> {
  const [now, id] = [scope.host.clock.now(), randomUUID()];
  const row = await scope.state.update(
    { pk },
    {
      expression: 'SET #due = :lease ADD #claims :claims',
      // The last clause makes a retry of this very request succeed, should the first answer be lost.
      condition: '#due <= :now OR contains(#claims, :id)',
      values: {
        ':now': number(now),
        ':lease': number(now + scope.revision.spec.settings.timeoutMs + MINUTE),
        ':claims': { SS: [id] },
        ':id': { S: id },
      },
    },
  );
  return row && { id, row, suspect: row['claims']!.SS!.length > 1 };
}

/** Runs a claimed timer, and says whether it is done. A suspect must be the only call in the process. */
export async function fire(scope: InvocationScope, { id, row, suspect }: Claim): Promise<boolean> {
  const [key, trigger] = [keyOfRow(row), firingOf(row)];
  // The callback may arm its own reference again, and that timer has another token.
  const [condition, token] = ['#token = :token', { ':token': row['token']! }];
  const deaths = numberIn(row, 'alone') ?? 0;
  try {
    if (suspect) {
      const values = { ...token, ':alone': number(deaths + 1) };
      await scope.state.update(key, { expression: 'SET #alone = :alone', condition, values });
    }
    scope.record('TimerLateness', scope.host.clock.now() - trigger.due);
    await deliver(scope, { trigger, poisoned: deaths >= MAX_CRASHES ? KILLED_THE_WORKER : undefined });
    await scope.state.deleteIf(key, condition, token);
    return true;
  } catch (error) {
    reportInterruption(scope, error);
    const giveBack = {
      expression: 'SET #due = :due, #alone = :alone DELETE #claims :claims',
      condition,
      values: { ...token, ':due': number(trigger.due), ':alone': number(deaths), ':claims': { SS: [id] } },
    };
    await scope.tidy((state) => state.update(key, giveBack));
    return false;
  }
}
