import { sameContent } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { ask, waitFor, type Steps } from './steps.ts';
import type { BoundTable } from './table.ts';

/** Either what the item is to become, where undefined deletes it, or the reason to leave it alone. */
export type SwapDecision<Refusal> = { readonly next: Item | undefined } | { readonly refusal: Refusal };

export interface SwapRequest<Refusal> {
  readonly table: BoundTable;
  readonly id: string;
  /** What the item is thought to hold. A wrong guess costs one more request. */
  readonly guess: Item | undefined;
  /** Whether the guess comes from a fresh read. */
  readonly guessIsFresh: boolean;
  /** Lets a write to the source trigger the function. */
  readonly recurse: boolean;
  /** Is given the item as it is stored, even if it has expired. It is called again after each conflict. */
  readonly decide: (stored: Item | undefined) => SwapDecision<Refusal> | Promise<SwapDecision<Refusal>>;
  /** Waits between attempts, once the first retry has failed too. */
  readonly backOff?: (attempt: number) => Promise<void>;
}

/** The item before and after the swap, or the refusal that ended the loop. */
export type SwapResult<Refusal> =
  | { readonly before: Item | undefined; readonly after: Item | undefined }
  | { readonly refusal: Refusal };

/** Changes an item atomically. It tries until `decide` refuses, or until no other writer comes between. */
export function* compareAndSwap<Refusal>(request: SwapRequest<Refusal>): Steps<SwapResult<Refusal>> {
  const { table, id, recurse, decide, backOff } = request;
  let stored = request.guess;
  let isFresh = request.guessIsFresh;
  for (let attempt = 0; ; attempt++) {
    const decision = yield* waitFor(decide(stored));
    if ('refusal' in decision) return decision;

    // A swap that changes nothing sends no request, so it would not notice a wrong guess. A fresh read does.
    if (!isFresh && sameContent(decision.next, stored)) {
      const guess = stored;
      stored = yield* ask('read', table.name, id, true);
      isFresh = true;
      if (!sameContent(guess, stored)) continue;
    }

    const { done, current } = yield* ask('swap', table.name, id, stored, decision.next, recurse);
    if (done) return { before: stored, after: current };
    stored = current;
    isFresh = true;
    if (backOff && attempt > 0) yield* waitFor(backOff(attempt));
  }
}
