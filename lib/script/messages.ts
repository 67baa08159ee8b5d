import type { MessagePort } from 'node:worker_threads';
import type { Invoked } from '../calls/operations.ts';
import type { Thrown } from '../calls/thrown.ts';
import type { Trigger } from '../calls/trigger.ts';
import type { Item } from '../items/item.ts';
import type { Revision } from '../state/control.ts';

export interface Script {
  readonly source: string;
  /** For stack traces. */
  readonly file: string;
}

/** What a thread starts with. */
export interface ThreadData {
  readonly script: Script;
  readonly revision: Revision;
  /** A blocked thread waits on `bell` and then finds its answer in `answers`. */
  readonly bell: Int32Array;
  readonly answers: MessagePort;
}

/** `skew` is how far the host's clock is ahead of the system's. */
export type ToThread = { readonly skew: number } & ({ readonly run: Trigger } | { readonly wave: string });

export type FromThread =
  | { readonly loaded: string[] | Thrown }
  | { readonly operation: Invoked; readonly blocked: boolean }
  | { readonly ended: Thrown | null }
  | { readonly trials: string };

/** Items by slot. Null stands for a missing one, which JSON could not say with undefined. */
export type Known = Record<string, Item | null>;

/** Calls to try out together. It crosses as JSON, which is quicker than a structured clone. */
export interface Wave {
  readonly calls: { readonly trigger: Trigger; readonly fresh?: Known }[];
  /** Each item is JSON of its own, so that one which is wanted again is written and parsed only once. */
  readonly known: [slot: string, json: string][];
}

/** A read that a trial could not answer. */
export type Need = Extract<Invoked, ['read' | 'hasTimer', ...unknown[]]>;

export type Trial =
  /** It ran to its end, so it was the real call, and these are its effects. */
  | { readonly effects: Invoked[]; readonly thrown?: Thrown }
  | { readonly needs: Need; readonly slot: string }
  /** It did something that cannot be taken back or batched. */
  | { readonly blocks: true };
