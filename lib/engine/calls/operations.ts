import type { HttpRequest, HttpResponse } from '../../io/http/request.ts';
import type { Item } from '../../core/items/item.ts';
import type { Page, QueryInput } from '../../io/tables/query.ts';
import type { Swapped } from '../../io/tables/swapper.ts';

/**
 * All that a handler can do to the world, in plain data. Scripts and modules are faces over this: they check
 * arguments and convert documents, and the engine does the rest. Tables go by name and items by id.
 */
export interface Operations {
  /** Unless `fresh`, the answer may be a second old. Expired items are returned too. */
  read(table: string, id: string, fresh: boolean): Item | undefined;
  /** Takes the item as JSON. Undefined deletes. */
  write(table: string, id: string, json: string | undefined, recurse: boolean): void;
  swap(
    table: string,
    id: string,
    expected: Item | undefined,
    next: Item | undefined,
    recurse: boolean,
  ): Swapped;
  /** Gives the item with its new total. */
  add(table: string, id: string, field: string, by: string): Item;
  query(input: QueryInput): Page;
  /** A timer goes by the `pk` of its row, and `json` is that row. */
  createTimer(pk: string, due: number, json: string): void;
  hasTimer(pk: string): boolean;
  cancelTimer(pk: string): void;
  http(binding: string, request: HttpRequest): HttpResponse;
  log(line: string): void;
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

/** One operation as a message. */
export type OperationMessage = {
  [Name in OperationName]: [Name, ...Parameters<Operations[Name]>];
}[OperationName];

export function perform(operations: AsyncOperations, invoked: OperationMessage): Promise<unknown> {
  return (operations[invoked[0]] as (...all: unknown[]) => Promise<unknown>).apply(
    operations,
    invoked.slice(1),
  );
}
