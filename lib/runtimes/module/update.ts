import { setMaxListeners } from 'node:events';
import { deferred } from '../../core/deferred.ts';
import { metadataOf } from '../../core/items/documents.ts';
import type { Item } from '../../core/items/item.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import { compareAndSwap, type SwapDecision } from '../bindings/compare-and-swap.ts';
import { runAsync } from '../bindings/steps.ts';
import type { BoundTable } from '../bindings/table.ts';
import type { ModuleCall, ModuleClock } from './module-call.ts';

const MAX_BACK_OFF_MS = 100;

/** Takes the current document and returns the next, or undefined to leave the item alone. It may be async. */
export type DocumentChange = (current: unknown) => unknown;

/**
 * Carries out `table.update()` for all the calls of a module. Updates of one item take turns, because racing
 * each other they would mostly conflict and start again.
 */
export class Updater {
  private readonly mutex = new KeyedMutex();

  constructor(private readonly clock: ModuleClock) {}

  /** Resolves with the item as the update left it. */
  update(call: ModuleCall, table: BoundTable, id: string, change: DocumentChange): Promise<Item | undefined> {
    const { signal } = call;
    // A call may have any number of updates under way, and each listens to the signal.
    setMaxListeners(0, signal);
    const result = deferred<Item | undefined>();
    const attempt = (): Promise<void> =>
      this.swap(call, table, id, change).then(result.resolve, result.reject);
    void this.mutex.runExclusive(cacheKeyOf(table.name, id), () => untilAborted(signal, attempt));
    return result.promise;
  }

  private async swap(
    { operations }: ModuleCall,
    table: BoundTable,
    id: string,
    change: DocumentChange,
  ): Promise<Item | undefined> {
    const decide = async (stored: Item | undefined): Promise<SwapDecision<never>> => {
      const live = table.live(stored, this.clock.now());
      const document = await change(live && table.document(live));
      if (document === undefined) return { next: stored };
      const metadata = live && metadataOf(table.schema, live, table.codec);
      return { next: table.item(id, document, metadata) };
    };
    const backOff = (attempt: number): Promise<void> =>
      this.clock.sleep(Math.random() * Math.min(2 ** attempt, MAX_BACK_OFF_MS));

    // A shared read will do for a first guess, since the swap checks it.
    const guess = await operations.read(table.name, id, false);
    const steps = compareAndSwap({ table, id, guess, guessIsFresh: false, recurse: false, decide, backOff });
    const result = await runAsync(operations, steps);
    return 'after' in result ? result.after : undefined;
  }
}

/**
 * Resolves when `job` ends or the signal aborts. The operations of a stopped call never settle, so without the
 * signal its turn would last for ever.
 */
function untilAborted(signal: AbortSignal, job: () => Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = (): void => {
      signal.removeEventListener('abort', end);
      resolve();
    };
    signal.addEventListener('abort', end);
    void job().then(end);
  });
}
