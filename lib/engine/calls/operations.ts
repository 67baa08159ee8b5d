import type { HttpRequest, HttpResponse } from '../../io/http/request.ts';
import type { Item } from '../../core/items/item.ts';
import type { Timer } from '../../core/trigger.ts';
import type { Page, QueryInput } from '../../io/tables/query.ts';
import type { Swapped } from '../../io/tables/swapper.ts';

/**
 * Everything that a handler can do to the world, in plain data. Both runtimes are built on this: they check
 * arguments and convert documents, and the engine does the rest. A table is named by its name, an item by its id,
 * and a timer by its callback and reference.
 */
export interface Operations {
  /** Expired items are returned too. */
  read(table: string, id: string, mode: ReadMode): Item | undefined;
  /** Stores the item, given as JSON, or deletes it. With `recurse`, a write to the source triggers the function. */
  write(table: string, id: string, json: string | undefined, recurse: boolean): void;
  /**
   * Makes the item `next`, if it still holds `expected`. Undefined stands for no item. Counters, CAS, `insert`,
   * `update` and `mutateIn` are all built on this. A swap that changes nothing confirms what the item held.
   */
  swap(
    table: string,
    id: string,
    expected: Item | undefined,
    next: Item | undefined,
    intent: SwapIntent,
  ): Swapped;
  query(input: QueryInput): Page;
  /** Replaces any timer that has the same callback and reference. */
  createTimer(timer: Timer): void;
  hasTimer(callback: string, reference: string): boolean;
  cancelTimer(callback: string, reference: string): void;
  http(binding: string, request: HttpRequest): HttpResponse;
  log(line: string): void;
}

/**
 * - `shared`: the answer may be a second old.
 * - `fresh`: DynamoDB is asked again.
 * - `toSwap`: the runtime needs the answer for the swap or write that follows. The handler does not see it.
 */
export type ReadMode = 'shared' | 'fresh' | 'toSwap';

export interface SwapIntent {
  /** Lets a write to the source trigger the function. */
  readonly recurse: boolean;
  /** Set if all that the swap does is to add this amount to this field. */
  readonly addition?: { readonly field: string; readonly by: string };
}

/**
 * When the engine stops a call, its promises never settle. That way no `catch` in a handler can swallow
 * a fault of AWS, or go on to act on it.
 */
export type AsyncOperations = {
  [Name in keyof Operations]: (
    ...args: Parameters<Operations[Name]>
  ) => Promise<ReturnType<Operations[Name]>>;
};

export type OperationName = keyof Operations;

/** An operation's name followed by its arguments. In this form it can cross to another thread. */
export type OperationMessage = {
  [Name in OperationName]: [Name, ...Parameters<Operations[Name]>];
}[OperationName];

/** An operation that only looks at one item or timer, and so can be made ahead of its call. */
export type ReadMessage = Extract<OperationMessage, ['read' | 'hasTimer', ...unknown[]]>;

/** Carries out the operation that a message names. */
export function perform(operations: AsyncOperations, message: OperationMessage): Promise<unknown>;
export function perform(operations: Operations, message: OperationMessage): unknown;
export function perform(operations: AsyncOperations | Operations, message: OperationMessage): unknown {
  const [name] = message;
  const operation = operations[name] as (...args: unknown[]) => unknown;
  return operation.apply(operations, message.slice(1));
}
