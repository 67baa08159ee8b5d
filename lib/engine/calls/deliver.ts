import { SECOND } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import type { Outcome } from './call.ts';
import { keepFailure } from './failures.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Change, type TimerFiring } from '../../core/trigger.ts';

/** How often a call may run again because other calls of the function keep changing its item. */
const MAX_RERUNS = 10;
/** A task that has taken this long, and left no time for another run, would do the same in every invocation. */
const LONG_MS = 30 * SECOND;
const TOO_SLOW_TO_RERUN: SerializedError = {
  error: 'Another call of this function changed the item first, and there was no time to run this one again.',
};

/** A change or a timer that is waiting to be delivered to its handler. */
export interface Task {
  readonly trigger: Change | TimerFiring;
  /** What a failure keeps in place of `trigger`. A replay sets it to the event that failed at first. */
  readonly original?: Change | TimerFiring;
  /** Set for a poison record. The handler is not called, and the task is kept as a failure with this error. */
  readonly poisoned?: SerializedError;
}

export type Delivered = 'handled' | 'failed';

/**
 * Calls the handler until either its effects or its failure are stored. It rejects if neither could be, and the
 * task must then be delivered again.
 */
export async function deliver(scope: InvocationScope, task: Task): Promise<Delivered> {
  if (task.poisoned) return fail(scope, task, task.poisoned);
  scope.names ??= namesIn(await scope.handlers.load());
  const { names } = scope;
  const startedAt = scope.host.clock.now();
  let { trigger } = task;
  let retries = 0;
  let reruns = 0;
  while (names.has(handlerOf(trigger))) {
    const outcome: Outcome = await scope.call(trigger);
    switch (outcome.kind) {
      case 'done':
        return succeed(scope, task);
      case 'interrupted':
        throw outcome.error;
      case 'stale':
        if (isOutOfTime(scope, startedAt)) return fail(scope, task, TOO_SLOW_TO_RERUN);
        reruns++;
        if (reruns > MAX_RERUNS)
          throw new Interrupted('Other calls of this function keep changing the item.');
        // Only the call for a change can be stale.
        trigger = withCurrentItem(trigger as Change, outcome.current);
        break;
      case 'failed':
        if (outcome.timedOut || retries >= scope.revision.spec.settings.retries)
          return fail(scope, task, outcome.thrown);
        retries++;
        await scope.host.clock.sleep(scope.host.aws.retryDelayMs * 2 ** retries);
        if (isOutOfTime(scope, startedAt)) return fail(scope, task, outcome.thrown);
    }
  }
  // The code has no such handler. A function may leave out OnUpdate or OnDelete, but a timer needs its callback.
  if (trigger.kind === 'change') return succeed(scope, task);
  return fail(scope, task, {
    error: `The timer's callback ${trigger.callback} does not exist in this revision.`,
  });
}

function namesIn(loaded: SerializedError | ReadonlySet<string>): ReadonlySet<string> {
  // The same code loaded for OnDeploy, so the trouble should pass, and the record is not to blame.
  if ('error' in loaded) throw new Interrupted(`The function's code did not load: ${loaded.error}`);
  return loaded;
}

/** The trigger for a rerun. A delete stays a delete, and notes the item that has taken its place. */
function withCurrentItem(change: Change, current: Item): Change {
  return change.item ? { ...change, item: current } : { ...change, recreated: current };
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
