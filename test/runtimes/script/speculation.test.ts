import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Simulation } from '../../../lib/local/index.ts';
import { deployed, dst, src } from '../../support/simulate.ts';

/** Hands the documents to the function as one batch. */
async function batch(sim: Simulation, docs: [string, unknown][]) {
  await sim.pause();
  for (const [id, doc] of docs) await sim.source.put(id, doc);
  await sim.resume();
  await sim.settle();
}

const INTERPRETER = `
function later() {}
function OnUpdate(doc, meta) {
  // A query cannot be tried out, so from here on the call has a thread to itself.
  if (doc.blocking) Array.from(couchbase.query(dst, { partition: 'none' }));
  var seen = [];
  doc.steps.forEach(function (step) {
    var table = step.source ? src : dst, id = meta.id + '/' + step.key, at = { id: id };
    var act = {
      read: () => table[id],
      follow: () => table[meta.id + '/' + (table[id] || {}).key],
      own: () => src[meta.id].steps.length,
      write: () => { table[id] = { key: step.value, seen: seen.length }; },
      remove: () => { delete table[id]; },
      get: () => couchbase.get(table, at).doc,
      cached: () => couchbase.get(table, at, { cache: true }).doc,
      insert: () => couchbase.insert(table, at, { key: step.value }).success,
      count: () => couchbase.increment(table, at).doc,
      arm: () => { createTimer(later, new Date('2100-01-01'), id, step.value); },
      cancel: () => cancelTimer(later, id),
      misuse: () => { table[id] = undefined; },
    }[step.action];
    if (!step.caught) seen.push(act());
    else try { seen.push(act()); } catch (e) { seen.push(String(e)); } finally { log(meta.id, 'finally'); }
    log(meta.id, crc64(seen), seen.length);
  });
  dst[meta.id + '/seen'] = seen;
}`;

test('speculative runs do what blocking calls do', { timeout: 180_000 }, async () => {
  // Few keys, so that steps meet, and few steps that block, so that most calls end speculatively.
  const action = fc.oneof(
    { weight: 12, arbitrary: fc.constantFrom('read', 'write', 'get') },
    { weight: 9, arbitrary: fc.constantFrom('follow', 'own', 'remove', 'cached', 'arm', 'cancel') },
    { weight: 2, arbitrary: fc.constantFrom('insert', 'count', 'misuse') },
  );
  const step = fc.record({
    action,
    source: fc.boolean(),
    key: fc.nat(1),
    value: fc.nat(2),
    caught: fc.boolean(),
  });
  const programs = fc.sample(fc.array(step, { minLength: 3, maxLength: 8 }), { seed: 6, numRuns: 80 });
  const outcome = async (blocking: boolean) => {
    const sim = await deployed({ script: INTERPRETER, bindings: { src, dst } });
    for (const n of programs.keys()) await sim.table('dst').put(`p${n}/0`, { key: n % 3 });
    await batch(
      sim,
      programs.map((steps, n) => [`p${n}`, { steps, blocking }]),
    );
    const logs = await sim.logs();
    return {
      dst: await sim.table('dst').all(),
      src: Object.entries(await sim.source.all()).filter(([id]) => id.includes('/')),
      logs: programs.map((_, n) => logs.filter((line) => line.startsWith(`p${n} `))),
      timers: Object.fromEntries((await sim.timers()).map(({ reference, context }) => [reference, context])),
      failures: Object.fromEntries((await sim.failures()).map(({ id, error }) => [id, error])),
    };
  };
  const [tried, blocked] = [await outcome(false), await outcome(true)];
  expect(tried).toEqual(blocked);
  const finished = Object.keys(tried.dst).filter((id) => id.endsWith('/seen')).length;
  expect(finished).toBeGreaterThan(40);
  expect(finished + Object.keys(tried.failures).length).toBe(programs.length);
});

test.each([
  [
    'catches everything',
    `var v = 'fallback'; try { v = dst.k0.next; } catch (e) { try { dst.wrong = 1; } catch (e) {} }`,
    'k1',
  ],
  [
    'returns from finally',
    `var v = (function () { var r; try { r = dst.k0.next; } finally { return r; } })();`,
    'k1',
  ],
  ['retries a read until it works', `for (;;) try { var v = dst.k0.next; break; } catch (e) {}`, 'k1'],
  ['follows many dependent reads', `for (var v = 'k0'; dst[v]; ) v = dst[v].next;`, 'k30'],
  ['reads other keys on every run', `var v = typeof dst['r' + Math.random()];`, 'undefined'],
  [
    'writes more than a speculative run holds',
    `for (var v = 0; v < 1100; v++) dst['k' + (40 + v % 2)] = 1;`,
    1100,
  ],
])('a script that %s has its effects once', async (_, body, expected) => {
  const sim = await deployed({
    bindings: { dst, out: { table: 'out' } },
    script: `function OnUpdate(doc, meta) { log(meta.id); out[meta.id] = (out[meta.id] || []).concat('ran'); ${body} out[meta.id] = out[meta.id].concat(v); }`,
  });
  for (let n = 0; n < 30; n++) await sim.table('dst').put(`k${n}`, { next: `k${n + 1}` });
  await sim.source.put('a', {});
  await sim.settle();
  expect(await sim.table('out').all()).toEqual({ a: ['ran', expected] });
  expect([await sim.logs(), await sim.table('dst').get('wrong')]).toEqual([['a'], undefined]);
});

test('a script that polls a key sees an outside write', async () => {
  const sim = await deployed({
    bindings: { dst },
    script: `function OnUpdate() { dst.waiting = true; while (!dst.go); log(dst.go); }`,
  });
  await sim.source.put('a', {});
  const settled = sim.settle();
  await expect.poll(() => sim.table('dst').get('waiting'), { timeout: 30_000 }).toBe(true);
  await sim.table('dst').put('go', 'now');
  await settled;
  expect(await sim.logs()).toEqual(['now']);
});

test.each(['dst', 'src'])("the calls of a batch see each other's writes to %s", async (table) => {
  const sim = await deployed({
    bindings: { src, dst },
    script: `function OnUpdate(doc) { ${table}.sum = (${table}.sum || 0) + doc; }`,
  });
  await batch(
    sim,
    Array.from({ length: 250 }, (_, n) => [`n${n}`, 1]),
  );
  expect(await sim.table(table).get('sum')).toBe(250);
});

test('calls that are too slow or read too much for one round each run once, on their own item', async () => {
  const sim = await deployed({
    bindings: { dst, out: { table: 'out' } },
    script: `function OnUpdate(doc, meta) {
      var large = dst[meta.id];
      for (var until = Date.now() + doc.ms; Date.now() < until; );
      out[meta.id] = [doc.n, large.n];
      log(meta.id);
    }`,
  });
  const numbers = Array.from({ length: 60 }, (_, n) => n);
  for (const n of numbers) await sim.table('dst').put(`k${n}`, { n, text: 'x'.repeat(100_000) });
  await batch(
    sim,
    numbers.map((n) => [`k${n}`, { n, ms: n < 30 ? 0 : 5 }]),
  );
  expect(await sim.table('out').all()).toEqual(Object.fromEntries(numbers.map((n) => [`k${n}`, [n, n]])));
  expect(await sim.logs()).toHaveLength(60);
});

test('when one call stalls a round, those before and after it each run once', async () => {
  const sim = await deployed({
    script: `function OnUpdate(doc, meta) {
      for (var until = Date.now() + doc; Date.now() < until; );
      log(meta.id);
    }`,
  });
  const ids = Array.from({ length: 400 }, (_, n) => `k${n}`);
  await batch(
    sim,
    ids.map((id) => [id, id === 'k350' ? 700 : 0]),
  );
  expect((await sim.logs()).toSorted()).toEqual(ids.toSorted());
});

test.each([
  [
    'declares the names of built-ins',
    'Map Set JSON Date Buffer Uint8Array BigInt Atomics Number Error Symbol performance send'
      .split(' ')
      .map((name) => `function ${name}() { throw 'mine'; }`)
      .join('\n'),
  ],
  [
    'replaces their members',
    `JSON.stringify = JSON.parse = function () { return 'mine'; }; (function (now) { Date.now = function () { return now() + 1; }; })(Date.now);`,
  ],
  [
    'extends prototypes',
    `Object.prototype.size = Array.prototype.remove = String.prototype.format = function () {}; Array.prototype.toJSON = function () { return 'mine'; };`,
  ],
])('a script that %s still works', async (_, prelude) => {
  const sim = await deployed({
    bindings: { dst },
    script: `${prelude}
      function OnUpdate(doc, meta) {
        dst[meta.id] = { doc: doc, read: dst.lookup, cas: meta.cas.length > 0 };
        if (meta.id === 'blocks') couchbase.increment(dst, { id: 'calls' });
      }`,
  });
  const doc = { list: [1, { n: 2.5 }], bytes: new Uint8Array([1]).buffer };
  await sim.table('dst').put('lookup', ['x']);
  for (const id of ['tried', 'blocks']) await sim.source.put(id, doc);
  await sim.settle();
  const copy = { doc, read: ['x'], cas: true };
  expect(await sim.failures()).toEqual([]);
  expect(await sim.table('dst').all()).toEqual({
    lookup: ['x'],
    tried: copy,
    blocks: copy,
    calls: { count: 1 },
  });
});
