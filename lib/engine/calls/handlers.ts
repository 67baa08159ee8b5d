import type { LazyItem } from '../../core/items/lazy-item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Runtime } from '../../core/spec/spec.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { Revision } from '../state/control.ts';
import type { AsyncOperations, ReadMessage, ReadMode } from './operations.ts';

/**
 * The user's code, as the engine sees it. Each runtime implements this, and reaches the engine only through
 * the `CallHandle` that it is given. All of it happens on the engine's thread, under this contract:
 *
 * - The engine calls `run` only after `load` has succeeded, and only for a handler that `load` named.
 * - Many calls are under way at once, and a runtime may run them in any order. The engine never starts two for
 *   the same item or timer in one batch. Calls of an ended batch may still be in the runtime when the next begins.
 * - The runtime ends each call with `finish` or `interrupt`. The call is over once its operations have ended too.
 * - The engine may stop a call at any moment. Its signal then aborts, its operations do nothing and never
 *   settle, and `finish` and `interrupt` are ignored. So a runtime must not hold a thread or a lock while it
 *   waits for an operation, unless the signal releases it too.
 * - The engine may stop a call and run it again, if it wrote an item that another writer changed first.
 * - A runtime need not wait for one plain write before it asks for the next. The engine stores the effects of a
 *   call in the order in which they were asked for, except that OnDeploy's are ordered only item by item.
 */
export interface Handlers {
  readonly runtime: Runtime;
  /** Loads the code, unless it is loaded already. */
  load(): Promise<LoadResult>;
  /** Starts the handler for `call.trigger`. It must not throw. */
  run(call: CallHandle): void;
  close(): Promise<void>;
}

/** The names of the code's handlers, or the error that kept it from loading. */
export type LoadResult = ReadonlySet<string> | SerializedError;

/** What a runtime may ask of one call. */
export interface CallHandle {
  readonly trigger: Trigger;
  readonly operations: AsyncOperations;
  /** Aborts when the call has ended, for whatever reason. */
  readonly signal: AbortSignal;
  /** Calls that share their reads and writes have the same object here. */
  readonly batch: BatchHandle;
  /** Reports that the handler has returned, or what it threw. */
  finish(thrown: SerializedError | undefined): void;
  /** Reports that the runtime cannot run the call, through no fault of the handler. It will be delivered again. */
  interrupt(error: unknown): void;
  /** Time spent in a queue does not count toward the call's timeout. Each `enterQueue` needs one `leaveQueue`. */
  enterQueue(): void;
  leaveQueue(): void;
  /** Keeps the call in a queue until `turn` settles. */
  queue<T>(turn: Promise<T>): Promise<T>;
  /**
   * The gate may close while a call is in a queue, so a runtime asks this, or its batch, before it starts the
   * handler. If the answer is false, the call has been stopped.
   */
  mayStart(): Promise<boolean>;
  /** An earlier run of this call got answers that this run must get too, so it must perform every read. */
  readonly resumed: boolean;
  /**
   * Makes a read for a speculative run, and gives its answer. It does not count as a read by the handler.
   * The batch's peeks have the answer for a second afterwards.
   */
  prefetch(read: ReadMessage): Promise<unknown>;
  /**
   * Reports, in its place among the operations, that a speculative run found this JSON in an item of a stateful
   * table. If the item holds something else by now, the engine stops the call and runs it again.
   */
  noteRead(table: string, id: string, mode: ReadMode, json: string | undefined): void;
}

/**
 * What a runtime may ask about all the calls of a batch. The peeks send no request. They give what the
 * operation would give at this moment, or undefined if it would have to ask DynamoDB. Their answers include
 * writes that are not stored yet, except plain writes to the source.
 */
export interface BatchHandle {
  /** Whether handlers may start now. Unlike a call's `mayStart`, it stops nothing. */
  mayStart(): boolean | Promise<boolean>;
  /** Peeks at a shared `read`. The key comes from `cacheKeyOf`. */
  peekItem(cacheKey: string): LazyItem | undefined;
  /** Peeks at `hasTimer`. */
  peekTimer(callback: string, reference: string): boolean | undefined;
}

/** The user's code that a worker was deployed with. */
export interface Code {
  /** The worker runs a revision only if this equals the `code` of its spec. */
  readonly id: string;
  handlers(revision: Revision): Handlers;
}
