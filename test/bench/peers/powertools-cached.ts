import { get, perRecord, put } from './powertools.ts';

/** Promises are cached, so that records which start together share one read. */
const cache = new Map<string, { at: number; item: ReturnType<typeof get> }>();

function cached(id: string) {
  if (Date.now() - (cache.get(id)?.at ?? 0) > 1000) cache.set(id, { at: Date.now(), item: get(id) });
  return cache.get(id)!.item;
}

export const enrich = perRecord(async (order) =>
  put({ ...order, price: (await cached('prices')).bySymbol[order.symbol] }),
);

/** No two records share a customer, so there is nothing to cache. */
export { join } from './powertools.ts';
