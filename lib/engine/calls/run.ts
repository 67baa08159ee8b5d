import type { Item } from '../../core/items/item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';

/** How one run of a handler ended. */
export type Outcome =
  | { readonly kind: 'done' }
  | { readonly kind: 'failed'; readonly thrown: SerializedError; readonly timedOut?: boolean }
  | { readonly kind: 'interrupted'; readonly error: unknown }
  /** Another call of this function wrote the triggering item first, so this one must run again on `current`. */
  | { readonly kind: 'stale'; readonly current: Item }
  | Conflict;

/** An item changed between the call's read and its write, so the call must run again. */
export interface Conflict {
  readonly kind: 'conflict';
  /** The rival is in another process, and only DynamoDB could tell. Otherwise it is a call of the same batch. */
  readonly outside: boolean;
}

/** A call as the parts that carry out its operations see it. */
export interface Run {
  readonly trigger: Trigger;
  readonly stopped: boolean;
  readonly signal: AbortSignal;
  /** Gives the call its outcome, unless it has one already. */
  stop(outcome: Outcome): void;
  /** Waits for `turn` without counting the wait toward the call's timeout. */
  queue<T>(turn: Promise<T>): Promise<T>;
}
