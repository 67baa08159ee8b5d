import { digest } from '../../core/items/content.ts';
import { jsonIn, type RowKey } from '../state/rows.ts';
import type { StateTable } from '../state/state-table.ts';
import type { Batch } from './batch.ts';
import { deliver, type Task } from './deliver.ts';
import type { InvocationScope } from './invocation-scope.ts';
import { prepareToRunAlone } from './poison.ts';
import { reportInterruption, runBatch, type BatchResult } from './run-batch.ts';

/** A row that exists while a batch runs, and so outlives the batch only if its process dies. */
interface CrashMarker {
  /** The task that was running alone. It is absent if the whole batch was running. */
  readonly eventId?: string;
  /** How often the process has died so, counting the run that left this marker. */
  readonly crashCount: number;
  /** When that run began. */
  readonly at?: number;
}

/**
 * Like `runBatch`, but it also finds a poison record (see poison.ts), at the price of three more requests.
 * `name` must be the same each time that the batch comes.
 */
export async function runBatchWithCrashMarker(
  batch: Batch,
  name: string,
  tasks: readonly Task[],
): Promise<BatchResult> {
  const { scope } = batch;
  const key = { pk: `trace#${digest(name)}` };
  const found = await readMarker(scope.state, key);
  try {
    if (found) return await runOneAtATime(batch, tasks, key, found);
    await writeMarker(scope.state, key, { crashCount: 1 });
    return await runBatch(batch, tasks);
  } finally {
    await scope.tidy((state) => state.delete(key));
  }
}

async function runOneAtATime(
  batch: Batch,
  tasks: readonly Task[],
  key: RowKey,
  found: CrashMarker,
): Promise<BatchResult> {
  const { scope } = batch;
  const result: BatchResult = tasks.map(() => undefined);
  const crashedIndex = tasks.findIndex(({ trigger }) => trigger.eventId === found.eventId);
  try {
    for (const [index, task] of tasks.entries()) {
      if (index < crashedIndex) {
        // This task ran safely last time. It leaves the marker alone, so that the later task's count stands.
        result[index] = await deliver(batch, task);
        continue;
      }
      const { eventId } = task.trigger;
      const earlierCrashes = index === crashedIndex ? crashCountAfter(found, scope) : 0;
      const prepared = await prepareToRunAlone(task, earlierCrashes, (crashCount) =>
        writeMarker(scope.state, key, { eventId, crashCount, at: scope.host.clock.now() }),
      );
      result[index] = await deliver(batch, prepared);
      // Ending here moves the checkpoint past the poison record, and the rest come again at full speed.
      if (prepared.poisoned) break;
    }
  } catch (error) {
    reportInterruption(scope, error);
  }
  return result;
}

/** A run that lasted longer than a call may take has probably spun. That is slow to repeat, so it counts as two crashes. */
function crashCountAfter({ crashCount, at = 0 }: CrashMarker, { host, policy }: InvocationScope): number {
  return host.clock.now() - at >= policy.timeoutMs ? crashCount + 1 : crashCount;
}

/** The JSON in the row. `deaths` counts only the crashes before the run that wrote it. */
interface StoredMarker {
  readonly eventId?: string;
  readonly deaths: number;
  readonly at?: number;
}

async function readMarker(state: StateTable, key: RowKey): Promise<CrashMarker | undefined> {
  const stored = jsonIn<StoredMarker>(await state.get(key), 'trace');
  return stored && { eventId: stored.eventId, crashCount: stored.deaths + 1, at: stored.at };
}

function writeMarker(
  state: StateTable,
  key: RowKey,
  { eventId, crashCount, at }: CrashMarker,
): Promise<void> {
  const stored: StoredMarker = { eventId, deaths: crashCount - 1, at };
  return state.put(key, { trace: { S: JSON.stringify(stored) } });
}
