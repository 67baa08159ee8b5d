import type { MessagePort } from 'node:worker_threads';
import type { OperationMessage } from '../../engine/calls/operations.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { Item } from '../../core/items/item.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { Packed } from './packed.ts';

export interface ScriptSource {
  readonly source: string;
  /** For stack traces. */
  readonly file: string;
}

/** A thread's first message. */
export interface ThreadData {
  readonly script: ScriptSource;
  readonly revision: Revision;
  /** A blocked thread waits on `bell` and then finds its answer in `answers`. */
  readonly bell: Int32Array;
  readonly answers: MessagePort;
}

/** `skew` is how far the host's clock is ahead of the system's. */
export type ToThread = { readonly skew: number } & ({ readonly run: Trigger } | { readonly round: Round });

export type FromThread =
  | { readonly loaded: string[] | SerializedError }
  | { readonly operation: OperationMessage; readonly blocked: boolean }
  | { readonly ended: SerializedError | null }
  /** The next trials of a wave, in its order. */
  | { readonly runs: SpeculativeRun[]; readonly last: boolean };

/** Items by slot. Null stands for a missing one. */
export type KnownItems = Record<string, Item | null>;

/** Calls to try out together. */
export interface Round {
  readonly tickets: number[];
  /** The triggers that the thread does not have from an earlier wave, in the order of their tickets. */
  readonly newTriggers: Packed;
  /** No call of the earlier waves will be back without its trigger. */
  readonly forget: boolean;
  /** The answers to each call's fresh reads, by ticket. */
  readonly fresh: Map<number, KnownItems>;
  /** By slot, as JSON. Undefined for an item that is missing. */
  readonly known: Map<string, string | undefined>;
}

/** A read that a trial could not answer. */
export type MissingRead = Extract<OperationMessage, ['read' | 'hasTimer', ...unknown[]]>;

export type SpeculativeRun =
  /** It ran to its end, so it was the real call, and these are its effects. */
  | OperationMessage[]
  /** The same, but it ended by throwing. */
  | { readonly effects: OperationMessage[]; readonly thrown: SerializedError }
  | { readonly needs: MissingRead; readonly cacheKey: string }
  /** It did something that cannot be taken back or batched. */
  | { readonly blocks: true };
