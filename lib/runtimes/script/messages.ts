// What the engine's thread and a script's thread tell each other.
import type { MessagePort } from 'node:worker_threads';
import type { Item } from '../../core/items/item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { OperationMessage, ReadMessage, ReadMode } from '../../engine/calls/operations.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { CodeLoaded, HandlerEnded, OperationAsked } from '../threads/messages.ts';
import type { Packed } from './packed.ts';

export interface ScriptSource {
  readonly source: string;
  /** The name that stack traces show. */
  readonly file: string;
}

/** The first message that a thread gets. */
export interface ThreadData {
  readonly script: ScriptSource;
  readonly revision: Revision;
  /** Shared memory. A blocked thread sleeps until its one element is 1, and then reads from `answers`. */
  readonly answerReady: Int32Array;
  readonly answers: MessagePort;
}

/** A thread runs either one call, which may block, or one round. */
export type Assignment =
  | { readonly kind: 'call'; readonly trigger: Trigger }
  | { readonly kind: 'round'; readonly round: Round };

/** `skew` is how far the host's clock is ahead of the system's. */
export type ToThread = Assignment & { readonly skew: number };

export type FromThread =
  | CodeLoaded
  /** `blocked` says whether the thread is waiting for the answer. */
  | (OperationAsked & { readonly blocked: boolean })
  | HandlerEnded
  /** The next speculative runs of a round, in the order of its calls. */
  | { readonly kind: 'runs'; readonly runs: SpeculativeRun[]; readonly last: boolean };

/**
 * The answers to one call's fresh reads, by cache key. Null stands for an item that does not exist.
 * In a stateful function only the keys count: the item has been read for this call, and `known` has its latest version.
 */
export type FreshItems = Record<string, Item | null>;

/** Calls that a thread runs speculatively, one after another, and the data that they may read. */
export interface Round {
  readonly callIds: number[];
  /** The triggers that the thread has not kept from an earlier round, in the order of their calls. */
  readonly newTriggers: Packed;
  /** Tells the thread to drop the triggers that it has kept. Any that are needed again will be sent again. */
  readonly forgetTriggers: boolean;
  /** By call id, since a fresh read is made for one call and must not answer another's. */
  readonly fresh: Map<number, FreshItems>;
  /** What every call may read: JSON by cache key. Undefined stands for an item or a timer that does not exist. */
  readonly known: Map<string, string | undefined>;
}

/**
 * What a speculative run has done, in order. In a stateful function that includes what it found in each item of a
 * stateful table, as JSON, since the engine must check that the item still holds that.
 */
export type RunEvent =
  | OperationMessage
  | ['saw', table: string, id: string, mode: ReadMode, json: string | undefined];

/** How a speculative run ended. */
export type SpeculativeRun =
  /** The handler returned, and these are its effects. The usual case is a bare array, which crosses fastest. */
  | RunEvent[]
  /** The handler threw. The effects that it had asked for by then still count. */
  | { readonly effects: RunEvent[]; readonly thrown: SerializedError }
  /** The call must run again once this has been read. */
  | { readonly needs: ReadMessage; readonly cacheKey: string }
  /** The call must run again on a thread of its own, where it can wait for its operations. */
  | { readonly blocks: true };
