import type { Item } from './items/item.ts';

/** Why a handler is called. It is plain data: it crosses to threads, and is what a failure keeps. */
export type Trigger = Deployment | Change | TimerFiring;

interface Event {
  /** The same on every delivery of this event. */
  readonly eventId: string;
}

export interface Deployment extends Event {
  readonly kind: 'deploy';
  readonly reason: 'deploy' | 'resume';
  readonly delay: number;
}

export interface Change extends Event {
  readonly kind: 'change';
  readonly id: string;
  /** When the item changed, rounded down to the second. */
  readonly time: number;
  /** Undefined for a delete. */
  readonly item?: Item;
  readonly previous?: Item;
  /** DynamoDB's TTL made this delete. */
  readonly expired?: boolean;
  /** For a delete: the item that this function has since put in its place, which a write must expect. */
  readonly recreated?: Item;
}

export interface TimerFiring extends Event, Timer {
  readonly kind: 'timer';
}

export interface Timer {
  readonly callback: string;
  readonly reference: string;
  readonly due: number;
  /** JSON; undefined if none was given. */
  readonly context?: string;
}

/** The handler that a trigger calls, by its name in a script. */
export function handlerOf(trigger: Trigger): string {
  if (trigger.kind === 'timer') return trigger.callback;
  return trigger.kind === 'deploy' ? 'OnDeploy' : trigger.item ? 'OnUpdate' : 'OnDelete';
}

/** The item's id or the timer's reference. */
export function subjectOf(trigger: Trigger): string | undefined {
  return trigger.kind === 'change' ? trigger.id : trigger.kind === 'timer' ? trigger.reference : undefined;
}
