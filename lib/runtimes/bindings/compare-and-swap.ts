import type { Item } from '../../core/items/item.ts';
import type { SwapIntent } from '../../engine/calls/operations.ts';
import { ask, waitFor, type Steps } from './steps.ts';
import type { BoundTable } from './table.ts';

/** What the item is to become, where undefined deletes it. */
export interface Replacement extends Pick<SwapIntent, 'addition'> {
  readonly next: Item | undefined;
}

/** Either a replacement, or the reason to leave the item alone. */
export type SwapDecision<Refusal> = Replacement | { readonly refusal: Refusal };

export interface SwapRequest<Refusal> {
  readonly table: BoundTable;
  readonly id: string;
  /** Lets a write to the source trigger the function. */
  readonly recurse: boolean;
  /** Is given the item as it is stored, even if it has expired. It is called again after each conflict. */
  readonly decide: (stored: Item | undefined) => SwapDecision<Refusal> | Promise<SwapDecision<Refusal>>;
}

/** The item before and after the swap, or the refusal that ended the loop. */
export type SwapResult<Refusal> =
  | { readonly before: Item | undefined; readonly after: Item | undefined }
  | { readonly refusal: Refusal };

/** Changes an item atomically. It decides again until no other writer has come between. */
export function* compareAndSwap<Refusal>({
  table,
  id,
  recurse,
  decide,
}: SwapRequest<Refusal>): Steps<SwapResult<Refusal>> {
  let stored = yield* ask('read', table.name, id, 'toSwap');
  for (;;) {
    const decision = yield* waitFor(decide(stored));
    // A refusal swaps the item for itself, which confirms that its reason is true.
    const { done, current } =
      'refusal' in decision
        ? yield* ask('swap', table.name, id, stored, stored, { recurse: false })
        : yield* ask('swap', table.name, id, stored, decision.next, { recurse, addition: decision.addition });
    if (done) return 'refusal' in decision ? decision : { before: stored, after: current };
    stored = current;
  }
}
