import type { Item } from './items/item.ts';

/** Why a handler is called. It is plain data, so that it can be sent to a thread and be kept in a failure. */
export type Trigger = Deployment | Change | TimerFiring;

interface Event {
  /** The id is the same on every delivery of this event. */
  readonly eventId: string;
}

export interface Deployment extends Event {
  readonly kind: 'deploy';
  readonly reason: 'deploy' | 'resume';
  readonly delay: number;
}

export interface Change extends Event {
  readonly kind: 'change';
  /** The name of the table that changed. */
  readonly source: string;
  readonly id: string;
  /** When the item changed, rounded down to the second. */
  readonly time: number;
  /** The item after the change. It is undefined for a delete. */
  readonly item?: Item;
  readonly previous?: Item;
  /** DynamoDB's TTL made this delete. */
  readonly expired?: boolean;
  /** The item that this function has put in place of a deleted one since. A write-back must expect to find it. */
  readonly recreated?: Item;
}

/** A change as a failure or a parked batch holds it. Version 0.1.0 stored no source. */
export type StoredChange = Omit<Change, 'source'> & { readonly source?: string };

export interface TimerFiring extends Event, Timer {
  readonly kind: 'timer';
}

export interface Timer {
  readonly callback: string;
  readonly reference: string;
  readonly due: number;
  /** The handler's context as JSON, if it gave one. */
  readonly context?: string;
}

/** Completes a stored change. One that names no source was stored by a function that had only `defaultSource`. */
export function restoreChange(stored: StoredChange, defaultSource: string): Change {
  return { ...stored, source: stored.source ?? defaultSource };
}

/** The handler that a trigger calls, by its name in a script. */
export function handlerOf(trigger: Trigger): string {
  if (trigger.kind === 'timer') return trigger.callback;
  if (trigger.kind === 'deploy') return 'OnDeploy';
  return trigger.item ? 'OnUpdate' : 'OnDelete';
}

/** The item's id or the timer's reference. */
export function subjectOf(trigger: Trigger): string | undefined {
  if (trigger.kind === 'change') return trigger.id;
  return trigger.kind === 'timer' ? trigger.reference : undefined;
}
