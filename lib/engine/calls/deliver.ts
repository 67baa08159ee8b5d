import { SECOND } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import type { Batch } from './batch.ts';
import type { RunInput } from './exact/call-parts.ts';
import type { ItemOrder } from './exact/item-order.ts';
import { Journal, type JournalChunk } from './exact/journal.ts';
import { keepFailure } from './failures.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { Outcome } from './run.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Change, type TimerFiring, type Trigger } from '../../core/trigger.ts';

/** How often a call may run again because other calls of the function keep changing the triggering item. */
const MAX_RERUNS = 10;
/** A task that has taken this long, and left no time for another run, would do the same in every invocation. */
const LONG_MS = 30 * SECOND;
const TOO_SLOW_TO_RERUN: SerializedError = {
  error: 'Another call of this function changed the item first, and there was no time to run this one again.',
};

/** Shards that share an item lose to each other a few times in a row, and practically never this often. */
const MAX_RESENDS = 200;
const NEVER_WINS: SerializedError = {
  error: `An item changed ${MAX_RESENDS} times between this call's read and its write, each time during an HTTP request that depends on it. Write the item before the request.`,
};

/** A change or a timer that is waiting to be delivered to its handler. */
export interface Task {
  readonly trigger: Change | TimerFiring;
  /** What a failure keeps in place of `trigger`. A replay sets it to the event that failed at first. */
  readonly original?: Change | TimerFiring;
  /** What an earlier delivery of the trigger has committed already. */
  readonly journal?: readonly JournalChunk[];
  /** Set for a poison record. The handler is not called, and the task is kept as a failure with this error. */
  readonly poisoned?: SerializedError;
}

export type Delivered = 'handled' | 'failed';

/**
 * Calls the handler until either its effects or its failure are stored. It rejects if neither could be, and the
 * task must then be delivered again.
 */
export async function deliver(batch: Batch, task: Task, order?: ItemOrder): Promise<Delivered> {
  const { scope, exact } = batch;
  const journal = exact && new Journal(scope.revision.spec.code, task.journal);
  let thrown = task.poisoned;
  try {
    thrown ??= await callUntilSettled(batch, task, journal && { journal, order });
  } finally {
    exact?.reruns.leave(task.trigger);
  }
  if (thrown) await keepFailure(scope, task.original ?? task.trigger, thrown, journal?.forFailure());
  else scope.record(task.trigger.kind === 'timer' ? 'TimersFired' : 'Handled');
  exact?.ledger.finished(task.trigger);
  return thrown ? 'failed' : 'handled';
}

/** Resolves with the error that is to be kept as a failure, if there is one. */
async function callUntilSettled(
  batch: Batch,
  task: Task,
  input: RunInput | undefined,
): Promise<SerializedError | undefined> {
  const { scope } = batch;
  scope.names ??= namesIn(await scope.handlers.load());
  const startedAt = scope.host.clock.now();
  let { trigger } = task;
  let retries = 0;
  let reruns = 0;
  // A function may leave out OnUpdate or OnDelete, but a timer needs its callback.
  if (!scope.names.has(handlerOf(trigger)))
    return trigger.kind === 'timer' ? missingCallback(trigger) : undefined;
  let outcome: Outcome | undefined;
  for (;;) {
    outcome = await batch.call(trigger, input && (await waitToRun(batch, trigger, input, outcome)));
    switch (outcome.kind) {
      case 'done':
        return undefined;
      case 'interrupted':
        throw outcome.error;
      case 'conflict':
        // Every conflict means that another writer has made progress, so only reruns that burden a server are limited.
        if (input && input.journal.runsWithRequests > MAX_RESENDS) return NEVER_WINS;
        break;
      case 'stale':
        if (isOutOfTime(scope, startedAt)) return TOO_SLOW_TO_RERUN;
        reruns++;
        if (reruns > MAX_RERUNS)
          throw new Interrupted('Other calls of this function keep changing the item.');
        // Only the call for a change can be stale.
        trigger = withCurrentItem(trigger as Change, outcome.current);
        input?.journal.keepOnlyEffects();
        break;
      case 'failed':
        if (outcome.timedOut || retries >= scope.revision.spec.settings.retries) return outcome.thrown;
        retries++;
        await scope.host.clock.sleep(scope.host.aws.retryDelayMs * 2 ** retries);
        if (isOutOfTime(scope, startedAt)) return outcome.thrown;
        input?.journal.keepOnlyEffects();
    }
  }
}

/** An exact call waits for its item's previous call, and after a refused commit for its turn to run again. */
async function waitToRun(
  { exact }: Batch,
  trigger: Trigger,
  input: RunInput,
  last: Outcome | undefined,
): Promise<RunInput> {
  // The previous call may need the very place that this one holds.
  exact?.reruns.leave(trigger);
  const after = await input.order?.mayRun();
  if (last?.kind === 'conflict' && last.outside) await exact?.reruns.enter(trigger);
  return { ...input, after };
}

function missingCallback({ callback }: TimerFiring): SerializedError {
  return { error: `The timer's callback ${callback} does not exist in this revision.` };
}

function namesIn(loaded: SerializedError | ReadonlySet<string>): ReadonlySet<string> {
  // The same code loaded for OnDeploy, so the fault should pass, and the record is not to blame.
  if ('error' in loaded) throw new Interrupted(`The function's code did not load: ${loaded.error}`);
  return loaded;
}

/** The trigger for a rerun. A delete stays a delete, and notes the item that has taken its place. */
function withCurrentItem(change: Change, current: Item): Change {
  return change.item ? { ...change, item: current } : { ...change, recreated: current };
}

function isOutOfTime(scope: InvocationScope, startedAt: number): boolean {
  return !scope.hasTime() && scope.host.clock.now() - startedAt >= LONG_MS;
}
