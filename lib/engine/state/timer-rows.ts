import { randomUUID } from 'node:crypto';
import type { Timer, TimerFiring } from '../../core/trigger.ts';
import { digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { ALONE, DUE_INDEX, jsonIn, keyOfRow, number, numberIn, STATE_FORMAT } from './rows.ts';
import type { StateTable } from './state-table.ts';

/** Each shard is one partition of the index, good for about 1,000 writes a second. */
export const SHARDS = [0, 1, 2, 3, 4, 5, 6, 7];
export const TIMER_PREFIX = 'timer#';

/** A token is this prefix and a count, which is as unique as a UUID for each timer and much cheaper. */
const TOKEN_PREFIX = digest(randomUUID());
let tokenCount = 0;

/** A timer as the index has it. The row may have changed since. */
export interface Upcoming {
  readonly pk: string;
  readonly due: number;
}

export function timerPk(callback: string, reference: string): string {
  return TIMER_PREFIX + digest(JSON.stringify([callback, reference]));
}

export function shardOf(pk: string): number {
  return pk.charCodeAt(TIMER_PREFIX.length) % SHARDS.length;
}

/**
 * A timer's row. Its attribute `due` says when to look at the row next, so claiming the timer moves it, while
 * the `due` inside `timer` stays. `token` tells a timer from one that has replaced it.
 */
export function timerRow(pk: string, { callback, reference, due, context }: Timer): Item {
  // The keys are written out, because spreading them in as `row` does would take longer than all the rest.
  const item: Item = {
    pk: { S: pk },
    sk: { S: ALONE },
    v: number(STATE_FORMAT),
    shard: number(shardOf(pk)),
    due: number(due),
    token: { S: `${TOKEN_PREFIX}.${tokenCount++}` },
    timer: { S: JSON.stringify({ callback, reference, due }) },
  };
  // The context is JSON already. Inside `timer` it would be escaped again, and could outgrow the row.
  if (context !== undefined) item['context'] = { S: context };
  return item;
}

export function firingOf(item: Item): TimerFiring {
  const timer = jsonIn<Timer>(item, 'timer')!;
  return { kind: 'timer', eventId: item['token']!.S!, ...timer, context: item['context']?.S };
}

/** The earliest timers of a shard that are due by `until`. */
export async function upcomingIn(
  { requests, schema }: StateTable,
  shard: number,
  until: number,
  limit: number,
): Promise<Upcoming[]> {
  const { Items = [] } = await requests.dynamo('Query', {
    TableName: schema.name,
    IndexName: DUE_INDEX.name,
    KeyConditionExpression: '#shard = :shard AND #due <= :until',
    ExpressionAttributeNames: { '#shard': 'shard', '#due': 'due' },
    ExpressionAttributeValues: { ':shard': number(shard), ':until': number(until) },
    Limit: limit,
  });
  return Items.map((item) => ({ pk: keyOfRow(item).pk, due: numberIn(item, 'due')! }));
}
