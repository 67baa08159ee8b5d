import { marshall } from '@aws-sdk/util-dynamodb';
import type { Item } from '../../lib/core/items/item.ts';

/** Each is one handler, written for every contender that it suits. */
export const scripts = {
  enrich: `function OnUpdate(order, meta) {
    order.price = lookup['prices'].bySymbol[order.symbol];
    output[meta.id] = order;
  }`,
  join: `function OnUpdate(order, meta) {
    order.customerName = lookup[order.customer].name;
    output[meta.id] = order;
  }`,
  copy: `function OnUpdate(order, meta) { output[meta.id] = order; }`,
  filter: `function OnUpdate(order, meta) { if (order.quantity < 0) output[meta.id] = order; }`,
  hotKeys: `function OnUpdate(order, meta) { output[meta.id] = order; }`,
  writeBack: `function OnUpdate(order, meta) {
    order.total = order.quantity * 2;
    source[meta.id] = order;
  }`,
  counter: `function OnUpdate(order) { couchbase.increment(output, { id: order.customer }); }`,
  timer: `function OnUpdate(order, meta) { createTimer(remind, new Date(order.dueAt), meta.id, { id: meta.id }); }
    function remind() {}`,
  webhook: `function OnUpdate(order, meta) {
    if (curl('POST', hook, { body: { id: meta.id, quantity: order.quantity } }).status !== 200) throw new Error('refused');
  }`,
  backfill: `function OnUpdate(order, meta) { output[meta.id] = order; }`,
  onDeploy: `function OnDeploy() { for (var i = 0; i < 10000; i++) output['row-' + i] = { n: i }; }`,
};

export type Workload = keyof typeof scripts;

const SYMBOLS = 500;
/** All in one minute, a day ahead. */
const DUE_AT = Math.ceil(Date.now() / 60_000) * 60_000 + 86_400_000;

export function orders(workload: Workload, count: number, large: boolean): Item[] {
  return Array.from({ length: count }, (_, index) =>
    marshall({
      id: `order-${workload === 'hotKeys' ? index % 10 : index}`,
      customer: `customer-${index}`,
      symbol: `S${(index * 7) % SYMBOLS}`,
      quantity: 1 + (index % 97),
      paid: index % 2 === 0,
      dueAt: DUE_AT + (index % 60) * 1000,
      address: { city: 'Lisbon', zip: String(1000 + index) },
      // 50 KB, half of it text and half of it structure.
      ...(large && {
        notes: 'n'.repeat(25_000),
        lines: Array.from({ length: 100 }, (_, line) => ({ line, text: 't'.repeat(220) })),
      }),
    }),
  ) as Item[];
}

export function lookupItems(count: number): Item[] {
  const bySymbol = Object.fromEntries(
    Array.from({ length: SYMBOLS }, (_, index) => [`S${index}`, 10 + index / 4]),
  );
  const customers = Array.from({ length: count }, (_, index) => ({
    id: `customer-${index}`,
    name: `Customer ${index}`,
    tier: index % 3,
  }));
  return [{ id: 'prices', bySymbol }, ...customers].map((item) => marshall(item) as Item);
}

export function streamEvent(items: Item[]): object {
  const Records = items.map((NewImage, index) => ({
    eventID: `event-${index}`,
    eventName: 'INSERT',
    eventSource: 'aws:dynamodb',
    awsRegion: 'us-east-1',
    dynamodb: {
      Keys: { id: NewImage.id },
      NewImage,
      SequenceNumber: String(1e9 + index),
      StreamViewType: 'NEW_AND_OLD_IMAGES',
    },
  }));
  return { Records };
}
