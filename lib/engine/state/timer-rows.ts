import { randomUUID } from 'node:crypto';
import type { Timer, TimerFiring } from '../../core/trigger.ts';
import { digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { escaped, jsonPair } from '../../core/items/json.ts';
import { DUE_INDEX, jsonIn, number, numberIn, STATE_FORMAT } from './rows.ts';
import type { StateTable } from './state-table.ts';

/** Each shard is one partition of the index, good for about 1,000 writes a second. */
export const SHARDS = [0, 1, 2, 3, 4, 5, 6, 7];
export const TIMER_PREFIX = 'timer#';

/** With a count, this makes each token unique for less than a UUID of its own would cost. */
const TOKEN_PREFIX = digest(randomUUID());
let tokens = 0;

/** A timer as the index has it. The row may have changed since. */
export interface Upcoming {
  readonly pk: string;
  readonly due: number;
}

export function timerPk(callback: string, reference: string): string {
  return TIMER_PREFIX + digest(jsonPair(callback, reference));
}

export function shardOf(pk: string): number {
  return pk.charCodeAt(TIMER_PREFIX.length) % SHARDS.length;
}

/**
 * The row as JSON, written out because a batch makes a thousand. `due` is when to look at the row next, so a
 * claim moves it. `token` tells a timer from its replacement.
 */
export function timerRow(pk: string, { callback, reference, due, context }: Timer): string {
  const timer = `{\\"callback\\":\\"${escaped(escaped(callback))}\\",\\"reference\\":\\"${escaped(escaped(reference))}\\",\\"due\\":${due}}`;
  // Escaped again as part of `timer`, a context of the allowed size could outgrow the row.
  const rest = context === undefined ? '' : `,"context":{"S":${JSON.stringify(context)}}`;
  return `{"pk":{"S":"${pk}"},"sk":{"S":"-"},"v":{"N":"${STATE_FORMAT}"},"shard":{"N":"${shardOf(pk)}"},"due":{"N":"${due}"},"token":{"S":"${TOKEN_PREFIX}.${tokens++}"},"timer":{"S":"${timer}"}${rest}}`;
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
  Limit: number,
): Promise<Upcoming[]> {
  const { Items = [] } = await requests.dynamo('Query', {
    TableName: schema.name,
    IndexName: DUE_INDEX.name,
    KeyConditionExpression: '#shard = :shard AND #due <= :until',
    ExpressionAttributeNames: { '#shard': 'shard', '#due': 'due' },
    ExpressionAttributeValues: { ':shard': number(shard), ':until': number(until) },
    Limit,
  });
  return Items.map((item) => ({ pk: item['pk']!.S!, due: numberIn(item, 'due')! }));
}
