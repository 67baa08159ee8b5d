import type { MessagePort } from 'node:worker_threads';
import type { Invoked } from '../../engine/calls/operations.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { Item } from '../../core/items/item.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { Packed } from './packed.ts';

export interface Script {
  readonly source: string;
  /** For stack traces. */
  readonly file: string;
}

/** A thread's first message. */
export interface ThreadData {
  readonly script: Script;
  readonly revision: Revision;
  /** A blocked thread waits on `bell` and then finds its answer in `answers`. */
  readonly bell: Int32Array;
  readonly answers: MessagePort;
}

/** `skew` is how far the host's clock is ahead of the system's. */
export type ToThread = { readonly skew: number } & ({ readonly run: Trigger } | { readonly wave: Wave });

export type FromThread =
  | { readonly loaded: string[] | Thrown }
  | { readonly operation: Invoked; readonly blocked: boolean }
  | { readonly ended: Thrown | null }
  /** The next trials of a wave, in its order. */
  | { readonly trials: Trial[]; readonly last: boolean };

/** Items by slot. Null stands for a missing one. */
export type Known = Record<string, Item | null>;

/** Calls to try out together. */
export interface Wave {
  readonly tickets: number[];
  /** The triggers that the thread does not have from an earlier wave, in the order of their tickets. */
  readonly newcomers: Packed;
  /** No call of the earlier waves will be back without its trigger. */
  readonly forget: boolean;
  /** The answers to each call's fresh reads, by ticket. */
  readonly fresh: Map<number, Known>;
  /** By slot, as JSON. Undefined for an item that is missing. */
  readonly known: Map<string, string | undefined>;
}

/** A read that a trial could not answer. */
export type Need = Extract<Invoked, ['read' | 'hasTimer', ...unknown[]]>;

export type Trial =
  /** It ran to its end, so it was the real call, and these are its effects. */
  | Invoked[]
  /** The same, but it ended by throwing. */
  | { readonly effects: Invoked[]; readonly thrown: Thrown }
  | { readonly needs: Need; readonly slot: string }
  /** It did something that cannot be taken back or batched. */
  | { readonly blocks: true };
