import { randomUUID } from 'node:crypto';
import { MINUTE } from '../../../core/clock.ts';
import type { Item } from '../../../core/items/item.ts';
import type { InvocationScope } from '../../calls/invocation-scope.ts';
import { keyOfRow, number, numberIn, stringIn } from '../../state/rows.ts';

/** A claim lasts this much longer than the callback's timeout. */
const CLAIM_MARGIN_MS = MINUTE;

/** A callback may arm its own reference again. That replaces the row and its token, and the new row must stay. */
export const IS_SAME_TIMER = '#token = :token';

/** One worker's lease on a due timer. */
export interface Claim {
  readonly id: string;
  readonly row: Item;
  /** The row still holds an earlier claim, so a process died while it had this timer (see calls/poison.ts). */
  readonly mayBePoison: boolean;
  /** The timer has been claimed before, so its callback may have committed part of its work. */
  readonly isRepeat: boolean;
}

/**
 * Takes a due timer for this worker, or returns undefined if it is gone, taken or not due after all. The index
 * lags and Lambdas overlap, so only a conditional write to the row can decide that.
 *
 * The claim moves the row's due time ahead. That hides the timer from other workers, and brings it back if
 * this one dies.
 */
export async function claimTimer(scope: InvocationScope, pk: string): Promise<Claim | undefined> {
  const now = scope.host.clock.now();
  const id = randomUUID();
  const row = await scope.state.update(
    { pk },
    {
      expression: 'SET #due = :lease ADD #claims :claims',
      // The last clause lets a retry of this same request succeed, in case its first answer was lost.
      condition: '#due <= :now OR contains(#claims, :id)',
      values: {
        ':now': number(now),
        ':lease': number(now + scope.revision.spec.settings.timeoutMs + CLAIM_MARGIN_MS),
        ':claims': { SS: [id] },
        ':id': { S: id },
      },
    },
  );
  if (!row) return undefined;
  const mayBePoison = row['claims']?.SS?.length !== 1;
  // Releasing a claim leaves the attribute `alone` behind.
  return { id, row, mayBePoison, isRepeat: mayBePoison || 'alone' in row };
}

/** Makes the timer due again, with the crash count that it had: an interruption is no crash. */
export function releaseClaim(scope: InvocationScope, { id, row }: Claim, due: number): Promise<void> {
  return scope.tidy((state) =>
    state.update(keyOfRow(row), {
      expression: 'SET #due = :due, #alone = :alone DELETE #claims :claims',
      condition: IS_SAME_TIMER,
      values: {
        ...tokenOf(row),
        ':due': number(due),
        ':alone': number(crashCountOf(row)),
        ':claims': { SS: [id] },
      },
    }),
  );
}

/** The row keeps the crash count in the attribute `alone`. */
export function crashCountOf(row: Item): number {
  return numberIn(row, 'alone') ?? 0;
}

export function storeCrashCount(scope: InvocationScope, row: Item, crashCount: number): Promise<unknown> {
  return scope.state.update(keyOfRow(row), {
    expression: 'SET #alone = :alone',
    condition: IS_SAME_TIMER,
    values: { ...tokenOf(row), ':alone': number(crashCount) },
  });
}

/** The value that `IS_SAME_TIMER` needs. */
export function tokenOf(row: Item): Item {
  return { ':token': { S: stringIn(row, 'token') } };
}
