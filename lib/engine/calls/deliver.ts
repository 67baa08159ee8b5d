import { setTimeout } from 'node:timers/promises';
import { SECOND } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Outcome } from './call.ts';
import { keepFailure } from './failures.ts';
import type { Shift } from './invocation-scope.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import { handlerOf, type Change, type TimerFiring } from '../../core/trigger.ts';

/** How often a call runs again because other calls of the function keep changing its item. */
const MAX_RERUNS = 10;
/** Runs that took this long and left no time for another would do so in every invocation. */
const LONG_MS = 30 * SECOND;
const TOO_SLOW_TO_RERUN: Thrown = {
  error: 'Another call of this function changed the item first, and there was no time to run this one again.',
};

export interface Task {
  readonly trigger: Change | TimerFiring;
  /** What to keep if it fails, when that is not `trigger`: a replay keeps the first event. */
  readonly original?: Change | TimerFiring;
  /** Set when the call must not run, and is a failure for this reason. */
  readonly condemned?: Thrown;
}

export type Delivered = 'handled' | 'failed';

/** Calls the handler until its effects are stored or its failure is. Rejects if the task must come again. */
export async function deliver(shift: Shift, task: Task): Promise<Delivered> {
  if (task.condemned) return fail(shift, task, task.condemned);
  const names = (shift.names ??= namesIn(await shift.handlers.load()));
  const startedAt = shift.host.clock.now();
  let { trigger } = task;
  for (let retries = 0, reruns = 0; names.has(handlerOf(trigger));) {
    const outcome: Outcome = await shift.call(trigger);
    switch (outcome.kind) {
      case 'done':
        return succeed(shift, task);
      case 'interrupted':
        throw outcome.error;
      case 'stale':
        if (isOutOfTime(shift, startedAt)) return fail(shift, task, TOO_SLOW_TO_RERUN);
        if (++reruns > MAX_RERUNS)
          throw new Interrupted('Other calls of this function keep changing the item.');
        trigger = (trigger as Change).item
          ? { ...(trigger as Change), item: outcome.current }
          : { ...(trigger as Change), recreated: outcome.current };
        break;
      case 'failed':
        if (outcome.timedOut || retries >= shift.revision.spec.settings.retries)
          return fail(shift, task, outcome.thrown);
        await setTimeout(shift.host.aws.retryDelayMs * 2 ** ++retries);
        if (isOutOfTime(shift, startedAt)) return fail(shift, task, outcome.thrown);
    }
  }
  if (trigger.kind === 'change') return succeed(shift, task);
  return fail(shift, task, {
    error: `The timer's callback ${trigger.callback} does not exist in this revision.`,
  });
}

function namesIn(loaded: Thrown | ReadonlySet<string>): ReadonlySet<string> {
  // It loaded for OnDeploy, so this is no fault of the record's.
  if ('error' in loaded) throw new Interrupted(`The function's code did not load: ${loaded.error}`);
  return loaded;
}

function succeed(shift: Shift, { trigger }: Task): Delivered {
  shift.count(trigger.kind === 'timer' ? 'TimersFired' : 'Handled');
  return 'handled';
}

async function fail(shift: Shift, task: Task, thrown: Thrown): Promise<Delivered> {
  await keepFailure(shift, task.original ?? task.trigger, thrown);
  return 'failed';
}

function isOutOfTime(shift: Shift, startedAt: number): boolean {
  return !shift.hasTime() && shift.host.clock.now() - startedAt >= LONG_MS;
}
