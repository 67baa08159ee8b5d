import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { startPriceApi } from '../../examples/prices/api.ts';
import { serve } from '../io/http/server.ts';
import { deployed, src, start } from '../support/simulate.ts';

const [MINUTE, DAY] = [60_000, 86_400_000];
const example = (path: string) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

test('prices: trades are valued at prices that are refreshed daily', async () => {
  const api = await startPriceApi();
  onTestFinished(() => api.close());
  const sim = await deployed({
    entry: example('prices/enrich.js'),
    bindings: { api: { url: api.url }, cache: { table: 'cache' }, valued: { table: 'valued' } },
  });
  await sim.source.put('t1', { symbol: 'ACME', quantity: 3 });
  await sim.source.put('t2', { symbol: 'NEW', quantity: 1 });
  await sim.source.put('t3', { symbol: 'ACME', quantity: 1 });
  await sim.source.delete('t3');
  api.prices = { NEW: 7 };
  await sim.advance(DAY + MINUTE);
  expect(await sim.failures()).toMatchObject([{ id: 't2', error: 'Error: there is no price for NEW' }]);
  await sim.replay();
  expect(await sim.table('valued').all()).toEqual({
    t1: { symbol: 'ACME', quantity: 3, price: 100, value: 300 },
    t2: { symbol: 'NEW', quantity: 1, price: 7, value: 7 },
  });
});

test("cascade-delete: a customer's orders go, and no others", async () => {
  const sim = await deployed({
    entry: example('cascade-delete/cascade.js'),
    bindings: { orders: { table: 'orders' } },
    tables: { orders: { indexes: { byCustomer: { partitionKey: 'customer' } } } },
  });
  for (const [id, customer] of Object.entries({ o1: 'ann', o2: 'bo', o3: 'ann' }))
    await sim.table('orders').put(id, { customer });
  await sim.source.put('ann', {});
  await sim.source.delete('ann');
  await sim.settle();
  expect(await sim.table('orders').all()).toEqual({ o2: { customer: 'bo' } });
  expect(await sim.logs()).toEqual(['deleted 2 orders of ann']);
});

test('archive: a ticket moves once it has stayed closed', async () => {
  const sim = await deployed({
    entry: example('archive/archive.js'),
    bindings: { tickets: src, archive: { table: 'archive' }, days: { constant: 2 } },
  });
  for (const id of ['closed', 'edited', 'reopened', 'deleted'])
    await sim.source.put(id, { status: 'closed' });
  await sim.advance(DAY);
  await sim.source.put('edited', { status: 'closed', note: 'thanks' });
  await sim.source.put('reopened', { status: 'open' });
  await sim.source.delete('deleted');
  await sim.advance(DAY + MINUTE);
  expect(await sim.table('archive').all()).toEqual({ closed: { status: 'closed' } });
  await sim.advance(DAY);
  expect(Object.keys(await sim.table('archive').all())).toEqual(['closed', 'edited']);
  expect([await sim.source.all(), await sim.timers()]).toEqual([{ reopened: { status: 'open' } }, []]);
});

test('webhook: it backs off until the endpoint answers, or gives up', async () => {
  const answers = ['hang up', 500, 200];
  const { origin, seen } = await serve((request, response) => {
    const answer = answers.shift() ?? 503;
    if (typeof answer === 'number') response.writeHead(answer).end();
    else request.socket.destroy();
  });
  const sim = await deployed({
    entry: example('webhook/webhook.js'),
    bindings: { docs: { ...src, access: 'r' }, hook: { url: origin }, undelivered: { table: 'undelivered' } },
  });
  await sim.source.put('a', { n: 1 });
  await sim.advance(2 * MINUTE);
  expect(await sim.timers()).toMatchObject([{ context: { id: 'a', attempt: 3 } }]);
  await sim.advance(60 * MINUTE);
  expect(seen.map(({ body }) => body.toString())).toEqual(Array(3).fill('{"id":"a","doc":{"n":1}}'));

  await sim.source.put('b', {});
  await sim.advance(60 * MINUTE);
  expect(seen).toHaveLength(3 + 5);
  expect(await sim.table('undelivered').all()).toEqual({ b: { problem: 'status 503' } });
});

test('totals: concurrent changes, moves and deletes add up', async () => {
  const sim = await deployed({
    entry: example('totals/totals.js'),
    bindings: { totals: { table: 'totals' } },
  });
  await sim.pause();
  for (let n = 1; n <= 8; n++) await sim.source.put(`i${n}`, { account: 'ann', cents: n });
  await sim.source.put('i1', { account: 'ann', cents: 100 });
  await sim.source.put('i2', { account: 'bo', cents: 2 });
  await sim.source.delete('i3');
  await sim.resume();
  await sim.settle();
  expect(await sim.table('totals').all()).toMatchObject({ ann: { cents: 130 }, bo: { cents: 2 } });
});

test('couchbase-export: it brings its bindings, and starts with the documents that exist', async () => {
  const sim = await start({ entry: example('couchbase-export/low-stock.json') });
  for (const line of readFileSync(example('couchbase-export/products.jsonl'), 'utf8').trim().split('\n'))
    await sim.source.put(JSON.parse(line).id, JSON.parse(line));
  await sim.deploy();
  await sim.settle();
  await sim.source.put('teapot', { name: 'Teapot', stock: 20 });
  await sim.advance(DAY + MINUTE);
  expect(await sim.table('alerts').all()).toEqual({ whisk: { name: '茶筅', stock: 0, reminded: true } });
  expect(await sim.logs()).toEqual(['no reminder for teapot', 'still low: whisk']);
});
