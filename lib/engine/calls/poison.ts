import type { SerializedError } from '../../core/serialized-error.ts';
import type { Task } from './deliver.ts';

/*
 * A poison record is a change or a timer whose call kills the process: it spins, exhausts memory or crashes
 * Node. A dead process cannot keep a failure, so the record would come back for ever, and take down every call
 * that runs beside it. It is found in three steps.
 *
 * 1. Before the calls run, the worker stores a sign that an orderly end removes. A worker that finds such a
 *    sign knows that a process died, but not which call killed it.
 * 2. That worker runs the tasks one at a time. It counts a crash against each task in advance, since it could
 *    not do so afterwards. An orderly end takes the count back, so only a real crash leaves it standing.
 * 3. A task that has crashed MAX_CRASHES times while running alone is poisoned. It is kept as a failure, and
 *    its handler is not called again.
 *
 * A batch keeps the sign and the count in a crash marker (crash-marker.ts). A timer keeps them in its own row
 * (sources/timers/claim.ts).
 */

/** A few crashes prove little, because a process can also die for reasons of Lambda's own. */
const MAX_CRASHES = 4;

const KILLED_THE_WORKER: SerializedError = {
  error: 'The call killed its worker: it never yielded, ran out of memory or crashed the process.',
};

/**
 * Steps 2 and 3 for one task, which has crashed `crashCount` times so far. Returns the task to deliver, marked
 * as poisoned if need be. The caller must run no other call beside it.
 */
export async function prepareToRunAlone(
  task: Task,
  crashCount: number,
  storeCrashCount: (crashCount: number) => Promise<unknown>,
): Promise<Task> {
  await storeCrashCount(crashCount + 1);
  return crashCount >= MAX_CRASHES ? { ...task, poisoned: KILLED_THE_WORKER } : task;
}
