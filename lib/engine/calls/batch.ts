import { messageOf } from '../../core/errors.ts';
import { digest } from '../../core/items/content.ts';
import { jsonIn } from '../state/rows.ts';
import { deliver, type Delivered, type Task } from './deliver.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';

const MAX_CONCURRENT_ITEMS = 1000;
/** Whole requests: two of BatchGetItem, or eight of BatchWriteItem. */
const ITEMS_PER_TURN = 200;

/** A task is to blame once the process has died this often with only that task running. */
export const MAX_CRASHES = 2;
export const KILLED_THE_WORKER: SerializedError = {
  error: 'The call killed its worker: it never yielded, ran out of memory or crashed the process.',
};

/** One entry for each task, empty if the task must come again. */
export type BatchResult = (Delivered | undefined)[];

/** Delivers tasks in order for each item, and concurrently across items. */
export async function runBatch(scope: InvocationScope, tasks: readonly Task[]): Promise<BatchResult> {
  // For each task, the index of its item's next one.
  const successors = new Int32Array(tasks.length).fill(-1);
  const latest = new Map<string, number>();
  const firsts: number[] = [];
  tasks.forEach(({ trigger }, index) => {
    const key = trigger.kind === 'change' ? trigger.id : `\0${trigger.callback} ${trigger.reference}`;
    const earlier = latest.get(key);
    if (earlier === undefined) firsts.push(index);
    else successors[earlier] = index;
    latest.set(key, index);
  });
  const result: BatchResult = tasks.map(() => undefined);
  let taken = 0;
  let firstUndone = Infinity;

  async function runLanes(): Promise<void> {
    while (taken < firsts.length) {
      // All from the first undone task will come again, so starting a later one would only repeat it.
      for (let index = firsts[taken++]!; index >= 0 && index < firstUndone; index = successors[index]!) {
        try {
          result[index] = await deliver(scope, tasks[index]!);
        } catch (error) {
          if (firstUndone === Infinity) reportInterruption(scope, error);
          firstUndone = Math.min(firstUndone, index);
        }
      }
    }
  }
  const runners: Promise<void>[] = [];
  while (runners.length < MAX_CONCURRENT_ITEMS && taken < firsts.length) {
    // The first calls' requests are on their way while the later calls start.
    if (runners.length > 0 && runners.length % ITEMS_PER_TURN === 0) await scope.nextTurn();
    runners.push(runLanes());
  }
  await Promise.all(runners);
  return result;
}

export function reportInterruption(scope: InvocationScope, error: unknown): void {
  scope.host.telemetry.report('warn', 'Work was interrupted and will be delivered again', {
    cause: messageOf(error),
  });
  scope.record('Interrupted');
}

interface CrashMarker {
  /** The task that was running alone, and how often the process has died under it. */
  readonly eventId?: string;
  readonly deaths: number;
}

/**
 * As `runBatch`, for a batch that may have killed a process before. It leaves a trace that an orderly end
 * removes. Finding one, it runs the tasks singly and notes each first, so the next death names the culprit.
 */
export async function runBatchWithCrashMarker(
  scope: InvocationScope,
  name: string,
  tasks: readonly Task[],
): Promise<BatchResult> {
  const key = { pk: `trace#${digest(name)}` };
  const leave = (trace: CrashMarker): Promise<void> =>
    scope.state.put(key, { trace: { S: JSON.stringify(trace) } });
  const found = jsonIn<CrashMarker>(await scope.state.get(key), 'trace');
  try {
    if (found) return await runSingly(scope, tasks, found, leave);
    await leave({ deaths: 0 });
    return await runBatch(scope, tasks);
  } finally {
    await scope.tidy((state) => state.delete(key));
  }
}

async function runSingly(
  scope: InvocationScope,
  tasks: readonly Task[],
  found: CrashMarker,
  leave: (trace: CrashMarker) => Promise<void>,
): Promise<BatchResult> {
  const result: BatchResult = Array.from(tasks, () => undefined);
  try {
    const suspect = tasks.findIndex(({ trigger }) => trigger.eventId === found.eventId);
    for (const [index, task] of tasks.entries()) {
      const deaths = index === suspect ? found.deaths + 1 : 0;
      // Tasks before the suspect run again, under its name, so that its count stands.
      if (index >= suspect) await leave({ eventId: task.trigger.eventId, deaths });
      result[index] = await deliver(
        scope,
        deaths >= MAX_CRASHES ? { ...task, poisoned: KILLED_THE_WORKER } : task,
      );
      // Ending here moves the checkpoint past the culprit, and the rest run at full speed again.
      if (deaths >= MAX_CRASHES) break;
    }
  } catch (error) {
    reportInterruption(scope, error);
  }
  return result;
}

/** How many tasks at the start of a batch are done. */
export function doneCount(result: BatchResult): number {
  const firstUndone = result.indexOf(undefined);
  return firstUndone < 0 ? result.length : firstUndone;
}
