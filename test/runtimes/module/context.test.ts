import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import {
  constant,
  defineFunction,
  HttpError,
  table,
  TableError,
  timer,
  url,
  writableTable,
  type Context,
} from '../../../lib/index.ts';
import { simulate, type Simulation } from '../../../lib/local/index.ts';
import { serve } from '../../io/http/server.ts';

const declaration = {
  source: table(),
  bindings: {
    dst: writableTable(),
    ro: table(),
    lines: writableTable(),
    api: url(),
    limits: constant<{ days: number[] }>(),
  },
  timers: { later: timer<unknown>() },
};
type Job<T> = (context: Context<typeof declaration>) => T;

let sim: Simulation;
let job: Job<Promise<void>>;
let runs = 0;
const bindings = (origin: string) => ({
  dst: { table: 'dst' },
  ro: { table: 'dst' },
  lines: { table: 'lines' },
  api: { url: `${origin}/v1`, bearer: 'token' },
  limits: { constant: { days: [30] } },
});

beforeAll(async () => {
  sim = await simulate({
    definition: defineFunction(declaration, {
      onUpdate: (_doc, _meta, context) => job(context),
      later: (timerContext, { log }) => log('later', timerContext),
    }),
    // Nothing is sent before a test points it at its own server.
    bindings: bindings('http://127.0.0.1:9'),
    tables: {
      lines: { partitionKey: 'order', sortKey: 'line', indexes: { bySku: { partitionKey: 'sku' } } },
    },
  });
  await sim.deploy();
});
afterAll(() => sim.close());

/** Runs `body` as a handler, and gives what it returns or throws. */
async function run<T>(body: Job<T>): Promise<Awaited<T>> {
  let outcome: Promise<T> | undefined;
  job = async (context) => {
    outcome = (async () => await body(context))();
    await outcome.catch(() => {});
  };
  await sim.source.put('job', { run: ++runs });
  await sim.settle();
  expect(await sim.failures()).toEqual([]);
  return await outcome!;
}

describe('tables', () => {
  test('get, put and delete', async () => {
    const seen = await run(async ({ dst, ro }) => {
      const missing = await dst.get('a');
      await dst.put('a', { n: 1 });
      (await dst.get('a'))!['n'] = 'a copy';
      const written = await ro.get('a');
      await sim.table('dst').put('a', { n: 2 });
      const fresh = await dst.get('a', { fresh: true });
      await dst.delete('a');
      await dst.delete('never there');
      return [missing, written, fresh, await dst.get('a')];
    });
    expect(seen).toEqual([undefined, { n: 1 }, { n: 2 }, undefined]);
  });

  test('insert has one winner, and an expired item is no obstacle', async () => {
    const seen = await run(async ({ dst, now }) => {
      const won = await Promise.all([1, 2, 3].map((n) => dst.insert('once', { n })));
      await dst.put('old', { n: 1 }, { expiresAt: new Date(now() - 5000) });
      return [won, await dst.get('once'), await dst.get('old'), await dst.insert('old', { n: 2 })];
    });
    expect(seen).toEqual([[true, false, false], { n: 1 }, undefined, true]);
  });

  test('increment gives each caller its own total', async () => {
    const totals = await run(async ({ dst }) => [
      ...(await Promise.all([1, 2, 3].map(() => dst.increment('c')))),
      await dst.increment('c', 'sum', 0.1),
      await dst.increment('c', 'sum', 0.2),
      await dst.increment('c', 'count', -5),
    ]);
    expect(totals).toEqual([1, 2, 3, 0.1, 0.3, -2]);
  });

  test('update is atomic, keeps the expiry, and leaves the item alone on undefined', async () => {
    const seen = await run(async ({ dst, now }) => {
      const add = (current?: Record<string, unknown>) => ({ n: Number(current?.['n'] ?? 0) + 1 });
      await Promise.all(Array.from({ length: 15 }, () => dst.update('u', add)));
      let tries = 0;
      const raced = await dst.update('u', async (current) => {
        if (tries++ === 0) await sim.table('dst').put('u', { n: 100 });
        return add(current);
      });
      await dst.put('brief', { n: 1 }, { expiresAt: new Date(now() + 3_600_000) });
      await dst.update('brief', add);
      return [raced, tries, await dst.update('u', () => undefined), await dst.update('no', () => undefined)];
    });
    expect(seen).toEqual([{ n: 101 }, 2, { n: 101 }, undefined]);
    expect(await sim.table('dst').get('brief')).toEqual({ n: 2 });
    await sim.advance(3_700_000);
    expect(await sim.table('dst').get('brief')).toBeUndefined();
  });

  test('query pages, narrows, and reads indexes', async () => {
    const found = await run(async ({ lines }) => {
      const pad = 'x'.repeat(300_000);
      for (const line of ['a1', 'a2', 'b1', 'b2', 'c1']) await lines.put(['o', line], { sku: line[1], pad });
      const names = async (query: object) => {
        const all = [];
        for await (const { meta } of lines.query({ partition: 'o', ...query })) all.push(meta.key['line']);
        return all.join();
      };
      const sorts = [
        { equals: 'b1' },
        { beginsWith: 'a' },
        { from: 'b2' },
        { to: 'a1' },
        { from: 'a2', to: 'b1' },
      ];
      const queries = [{}, { descending: true, limit: 2 }, { index: 'bySku', partition: '2' }];
      return Promise.all([...queries, ...sorts.map((sort) => ({ sort }))].map(names));
    });
    const byIndex = expect.stringMatching(/^(a2,b2|b2,a2)$/);
    expect(found).toEqual(['a1,a2,b1,b2,c1', 'c1,b2', byIndex, 'b1', 'a1,a2', 'b2,c1', 'a1', 'a2,b1']);
  });
});

test('timers are created, replaced and cancelled on the virtual clock', async () => {
  const results = await run(async ({ createTimer, cancelTimer, now }) => {
    const at = (minutes: number) => new Date(now() + minutes * 60_000);
    return [
      await createTimer('later', at(5), 'a', 'replaced'),
      await createTimer('later', at(10), 'a', { n: 1 }),
      await createTimer('later', at(15)),
      await cancelTimer('later', await createTimer('later', at(5), null, 'cancelled')),
      await cancelTimer('later', 'none'),
    ];
  });
  expect(results).toEqual(['a', 'a', expect.any(String), true, false]);
  await sim.advance(9 * 60_000);
  expect(await sim.logs()).toEqual([]);
  await sim.advance(10 * 60_000);
  expect(await sim.logs()).toEqual(['later {"n":1}', 'later undefined']);
});

test('a constant cannot be changed, and the signal aborts when the call ends', async () => {
  await expect(run(({ limits }) => limits.days.push(1))).rejects.toThrow(TypeError);
  const [limits, during, signal] = await run((ctx) => [ctx.limits, ctx.signal.aborted, ctx.signal] as const);
  expect([limits, during, signal.aborted]).toEqual([{ days: [30] }, false, true]);
});

test('a URL has every method, resolves for any status, and rejects without an answer', async () => {
  const { origin, seen } = await serve((request, response) => {
    if (request.url === '/v1/hang-up') return request.socket.destroy();
    response
      .writeHead(request.method === 'GET' ? 200 : 503, { 'Content-Type': 'application/json' })
      .end('[1]');
  });
  await sim.update({ bindings: bindings(origin) });
  const results = await run(async ({ api }) => [
    await api.get('/a', { params: { q: 1 } }),
    await api.post('/b', { n: 1 }),
    await api.put('/c', 'text'),
    await api.patch('/d', { a: 'b c' }, { encoding: 'FORM' }),
    await api.delete(),
    await api.request('HEAD'),
  ]);
  expect(results.slice(0, 2)).toMatchObject([
    { status: 200, ok: true, body: [1], headers: { 'content-type': 'application/json' } },
    { status: 503, ok: false },
  ]);
  expect(seen.map(({ method, url, body }) => `${method} ${url} ${body.toString()}`.trim())).toEqual([
    'GET /v1/a?q=1',
    'POST /v1/b {"n":1}',
    'PUT /v1/c text',
    'PATCH /v1/d a=b%20c',
    'DELETE /v1',
    'HEAD /v1',
  ]);
  expect(seen[0]!.headers.authorization).toBe('Bearer token');
  const error = await run(async ({ api }) => await api.get('/hang-up')).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(HttpError);
  expect(error.stack).toContain('context.test.ts');
});

const loop: Record<string, unknown> = {};
loop['self'] = loop;
// oxlint-disable-next-line typescript/no-explicit-any
const misuses: [string, new () => Error, (context: any) => unknown][] = [
  ['The binding ro is read-only', TableError, ({ ro }) => ro.put('k', {})],
  ['The binding source is read-only', TableError, ({ source }) => source.delete('k')],
  ['cannot be undefined', TableError, ({ dst }) => dst.put('k')],
  ['it is empty', TableError, ({ dst }) => dst.get('')],
  ['must be a string or a number', TableError, ({ dst }) => dst.get(undefined)],
  ['does not fit the table', TableError, ({ lines }) => lines.get('o')],
  ['too large', TableError, ({ dst }) => dst.insert('k', { a: 'x'.repeat(410_000) })],
  ['contains itself', TableError, ({ dst }) => dst.put('k', loop)],
  ['Await it first', TableError, ({ dst }) => dst.put('k', { a: Promise.resolve() })],
  ['cannot be empty', TableError, ({ dst }) => dst.put('k', { a: new Set() })],
  ['expiresAt must be a valid Date', TableError, ({ dst }) => dst.put('k', {}, { expiresAt: 5 })],
  ['a finite number', TableError, ({ dst }) => dst.increment('k', 'n', NaN)],
  ['part of the key', TableError, ({ lines }) => lines.increment(['o', 'z'], 'line')],
  [
    'Cannot count',
    TableError,
    async ({ dst }) => [await dst.put('t', { n: '' }), await dst.increment('t', 'n')],
  ],
  ['a function that returns', TableError, ({ dst }) => dst.update('k', {})],
  ['cannot be a function', TableError, ({ dst }) => dst.update('k', () => () => {})],
  [
    'its own reason',
    RangeError,
    ({ dst }) => dst.update('k', () => Promise.reject(new RangeError('its own reason'))),
  ],
  ['has no index', TableError, ({ lines }) => lines.query({ partition: 'o', index: 'no' }).next()],
  ['"sort" must be', TableError, ({ lines }) => lines.query({ partition: 'o', sort: {} }).next()],
  ['not one of the declared timers', TypeError, ({ createTimer }) => createTimer('no', new Date())],
  ['not one of the declared timers', TypeError, ({ cancelTimer }) => cancelTimer('no', 'r')],
  ['valid Date', TypeError, ({ createTimer }) => createTimer('later', 5)],
  ['too large', TypeError, ({ createTimer }) => createTimer('later', new Date(), 'r', 'x'.repeat(2000))],
  ['must be a string', TypeError, ({ cancelTimer }) => cancelTimer('later')],
  ["leaves the binding's URL", HttpError, ({ api }) => api.get('../admin')],
  ['Use one of GET', HttpError, ({ api }) => api.request('TRACE')],
];

test.each(misuses)(
  'a misuse says "%s", with a stack that leads to the handler',
  async (text, kind, misuse) => {
    const error = await run(async (context) => await misuse(context)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(kind);
    expect(error.message).toContain(text);
    expect(error.stack).toContain('context.test.ts');
    expect(await sim.table('dst').get('k')).toBeUndefined();
  },
);
