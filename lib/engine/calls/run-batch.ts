import { messageOf } from '../../core/errors.ts';
import type { Batch } from './batch.ts';
import { deliver, type Delivered, type Task } from './deliver.ts';
import { ItemOrder } from './exact/item-order.ts';
import type { InvocationScope } from './invocation-scope.ts';

const MAX_CONCURRENT_ITEMS = 1000;
/** How many items start in one turn of the event loop. They fill two BatchGetItems, or eight BatchWriteItems. */
const ITEMS_PER_TURN = 200;

/** One entry for each task. It is undefined if the task must be delivered again. */
export type BatchResult = (Delivered | undefined)[];

interface Chains {
  /** For each item, the index of its first task. */
  readonly firsts: number[];
  /** For each task, the index of its item's next task. */
  readonly successors: (number | undefined)[];
}

/** Delivers tasks in order for each item, and concurrently across items. */
export async function runBatch(batch: Batch, tasks: readonly Task[]): Promise<BatchResult> {
  const { scope } = batch;
  const { firsts, successors } = chainByItem(tasks);
  const result: BatchResult = tasks.map(() => undefined);
  let itemsTaken = 0;
  let firstUndone = Infinity;

  // A handler with clients of its own could act through them before its item's previous call is stored.
  const overlaps = batch.exact !== undefined && !scope.revision.spec.traits.mayHaveOwnClients;
  const overlapping: Promise<void>[] = [];

  async function runTask(index: number, order?: ItemOrder): Promise<void> {
    try {
      result[index] = await deliver(batch, tasks[index]!, order);
    } catch (error) {
      if (firstUndone === Infinity) reportInterruption(scope, error);
      firstUndone = Math.min(firstUndone, index);
    }
    if (order) await order.end(result[index] ? 'delivered' : 'undone');
  }

  /** Takes one item after another, and delivers each item's tasks in order. */
  async function runItems(): Promise<void> {
    while (itemsTaken < firsts.length) {
      let index = firsts[itemsTaken];
      let order: ItemOrder | undefined;
      itemsTaken++;
      // Every task from the first undone one will come again, so starting a later one would only repeat it.
      while (index !== undefined && index < firstUndone) {
        if (overlaps) {
          order = new ItemOrder(order);
          overlapping.push(runTask(index, order));
          await order.released();
        } else {
          await runTask(index);
        }
        index = successors[index];
      }
    }
  }

  const runners: Promise<void>[] = [];
  while (runners.length < MAX_CONCURRENT_ITEMS && itemsTaken < firsts.length) {
    // Yielding lets the first calls' requests leave while the later calls start.
    if (runners.length > 0 && runners.length % ITEMS_PER_TURN === 0) await scope.nextTurn();
    runners.push(runItems());
  }
  await Promise.all(runners);
  await Promise.all(overlapping);
  return result;
}

/** Groups tasks by their item or timer, without an array for each group. */
function chainByItem(tasks: readonly Task[]): Chains {
  const firsts: number[] = [];
  const successors: Chains['successors'] = tasks.map(() => undefined);
  const latest = new Map<string, number>();
  tasks.forEach(({ trigger }, index) => {
    // The NUL keeps a timer's key apart from an item's id.
    const key = trigger.kind === 'change' ? trigger.id : `\0${trigger.callback} ${trigger.reference}`;
    const earlier = latest.get(key);
    if (earlier === undefined) firsts.push(index);
    else successors[earlier] = index;
    latest.set(key, index);
  });
  return { firsts, successors };
}

/** How many tasks at the start of a batch are done. The checkpoint may move past just these. */
export function doneCount(result: BatchResult): number {
  const firstUndone = result.indexOf(undefined);
  return firstUndone < 0 ? result.length : firstUndone;
}

export function reportInterruption(scope: InvocationScope, error: unknown): void {
  scope.host.telemetry.report('warn', 'Work was interrupted and will be delivered again', {
    cause: messageOf(error),
  });
  scope.record('Interrupted');
}
