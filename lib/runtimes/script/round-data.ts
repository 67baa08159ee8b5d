// What both threads must agree on about the data that the calls of a round share.
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Trigger } from '../../core/trigger.ts';

/** A script can only ask whether a timer exists, so a round holds a timer as an empty item, or as none. */
export const PENDING_TIMER = new LazyItem('{}');
export const NO_TIMER = new LazyItem(undefined);

/** No item has this cache key, since a table's name cannot hold `#`. */
export function timerCacheKey(callback: string, reference: string): string {
  return `#${callback.length} ${callback}${reference}`;
}

/**
 * Whether a write goes to the item that triggered the call. The engine may still merge or drop such a write, so
 * other calls must not read it before it is stored.
 */
export function isWriteBack(trigger: Trigger, source: string, table: string, id: string): boolean {
  return table === source && trigger.kind === 'change' && trigger.id === id;
}
