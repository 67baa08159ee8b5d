import { SECOND } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Outcome } from './call.ts';
import { keepFailure } from './failures.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Change, type TimerFiring } from '../../core/trigger.ts';

/** How often a call runs again because other calls of the function keep changing its item. */
const MAX_RERUNS = 10;
/** Runs that took this long and left no time for another would do so in every invocation. */
const LONG_MS = 30 * SECOND;
const TOO_SLOW_TO_RERUN: SerializedError = {
  error: 'Another call of this function changed the item first, and there was no time to run this one again.',
};

export interface Task {
  readonly trigger: Change | TimerFiring;
  /** What to keep if it fails, when that is not `trigger`: a replay keeps the first event. */
  readonly original?: Change | TimerFiring;
  /** Set when the call must not run, and is a failure for this reason. */
  readonly poisoned?: SerializedError;
}

export type Delivered = 'handled' | 'failed';

/** Calls the handler until its effects are stored or its failure is. Rejects if the task must come again. */
export async function deliver(scope: InvocationScope, task: Task): Promise<Delivered> {
  if (task.poisoned) return fail(scope, task, task.poisoned);
  const names = (scope.names ??= namesIn(await scope.handlers.load()));
  const startedAt = scope.host.clock.now();
  let { trigger } = task;
  for (let retries = 0, reruns = 0; names.has(handlerOf(trigger));) {
    const outcome: Outcome = await scope.call(trigger);
    switch (outcome.kind) {
      case 'done':
        return succeed(scope, task);
      case 'interrupted':
        throw outcome.error;
      case 'stale':
        if (isOutOfTime(scope, startedAt)) return fail(scope, task, TOO_SLOW_TO_RERUN);
        if (++reruns > MAX_RERUNS)
          throw new Interrupted('Other calls of this function keep changing the item.');
        trigger = (trigger as Change).item
          ? { ...(trigger as Change), item: outcome.current }
          : { ...(trigger as Change), recreated: outcome.current };
        break;
      case 'failed':
        if (outcome.timedOut || retries >= scope.revision.spec.settings.retries)
          return fail(scope, task, outcome.thrown);
        retries++;
        await scope.host.clock.sleep(scope.host.aws.retryDelayMs * 2 ** retries);
        if (isOutOfTime(scope, startedAt)) return fail(scope, task, outcome.thrown);
    }
  }
  if (trigger.kind === 'change') return succeed(scope, task);
  return fail(scope, task, {
    error: `The timer's callback ${trigger.callback} does not exist in this revision.`,
  });
}

function namesIn(loaded: SerializedError | ReadonlySet<string>): ReadonlySet<string> {
  // It loaded for OnDeploy, so this is no fault of the record's.
  if ('error' in loaded) throw new Interrupted(`The function's code did not load: ${loaded.error}`);
  return loaded;
}

function succeed(scope: InvocationScope, { trigger }: Task): Delivered {
  scope.record(trigger.kind === 'timer' ? 'TimersFired' : 'Handled');
  return 'handled';
}

async function fail(scope: InvocationScope, task: Task, thrown: SerializedError): Promise<Delivered> {
  await keepFailure(scope, task.original ?? task.trigger, thrown);
  return 'failed';
}

function isOutOfTime(scope: InvocationScope, startedAt: number): boolean {
  return !scope.hasTime() && scope.host.clock.now() - startedAt >= LONG_MS;
}
