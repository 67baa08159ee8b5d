import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defineFunction, writableTable } from '../../../lib/index.ts';
import { deployed, dst } from '../../support/simulate.ts';
import { sdk } from './sdk.ts';

test('any JSON value round-trips through table[key], under any key text', async () => {
  const key = fc.oneof(
    fc.string({ unit: 'binary', minLength: 1, maxLength: 40 }),
    fc.string({ minLength: 1 }),
    fc.constantFrom('__proto__', 'constructor', 'toJSON', 'then', 'length', '0', ' ', '["a",1]'),
  );
  const odd = fc.constantFrom(
    '{"__proto__":{"a":1}}',
    '{"":1}',
    '{"_id":"other"}',
    '{"_tablewake":{"v":2}}',
    '{"_expiry":1}',
    '{"toJSON":1}',
    '{"a":"\\ud800"}',
    '1e308',
    '{"a":5e-324}',
    `${'['.repeat(50)}${']'.repeat(50)}`,
    '{}',
    'null',
    '""',
  );
  const json = fc.oneof(fc.json({ stringUnit: 'binary' }), fc.json(), odd);
  const cases = [...new Map(fc.sample(fc.tuple(key, json), { seed: 2, numRuns: 400 }))];
  const sim = await deployed({
    bindings: { dst, out: { table: 'out' } },
    script: `function OnUpdate(doc, meta) {
      if (meta.id === 'write') doc.forEach(([key, json]) => { dst[key] = JSON.parse(json); });
      else out.read = doc.map((key) => JSON.stringify(dst[key]));
    }`,
  });
  await sim.source.put('write', cases);
  // Past the time for which a read may be shared, so that it is answered by the table.
  await sim.advance(5000);
  await sim.source.put(
    'read',
    cases.map(([id]) => id),
  );
  await sim.settle();
  expect(await sim.failures()).toEqual([]);
  // Through JSON, as it has no negative zero.
  const parsed = (text: string) => JSON.parse(JSON.stringify(JSON.parse(text)));
  const read = await sim.table<string[]>('out').get('read');
  deepStrictEqual(
    read!.map(parsed),
    cases.map(([, text]) => parsed(text)),
  );
});

test('an object is stored as plain attributes, and all else under one', async () => {
  const sim = await deployed({
    bindings: { dst, keyed: { table: 'keyed' } },
    tables: { keyed: { partitionKey: 'sku', ttlAttribute: 'ttl' } },
    script: `function OnUpdate() {
      dst.plain = { a: undefined, d: new Date(0), f: log, n: NaN, list: [undefined] };
      dst.bare = 'text';
      keyed.filled = { n: 1 };
      keyed.differs = { sku: 'mine' };
      var expiring = { id: 'expiring', expiry_date: new Date(4e12) };
      couchbase.upsert(dst, expiring, {});
      couchbase.upsert(keyed, expiring, {});
      keyed.field = { ttl: 4e9 };
      keyed.gone = { ttl: Math.floor(Date.now() / 1000) - 60 };
      log([keyed.filled, keyed.differs, dst.expiring, keyed.expiring, couchbase.get(keyed, { id: 'field' }).meta.expiry_date, keyed.gone]);
    }`,
  });
  await sim.source.put('a', {});
  await sim.settle();
  expect(JSON.parse((await sim.logs())[0]!)).toEqual([
    { sku: 'filled', n: 1 },
    { sku: 'mine' },
    {},
    { sku: 'expiring', ttl: 4e9 },
    new Date(4e12).toISOString(),
    null,
  ]);
  const { Items } = await sdk(sim).scan({ TableName: 'dst' });
  expect(Object.fromEntries(Items!.map(({ _id, ...rest }) => [_id!.S, rest]))).toEqual({
    plain: { d: { S: '1970-01-01T00:00:00.000Z' }, n: { NULL: true }, list: { L: [{ NULL: true }] } },
    bare: { _tablewake: { M: { v: { N: '1' }, value: { S: 'text' } } } },
    expiring: { _expiry: { N: '4000000000' } },
  });
});

const LONG = '12345678901234567890123456789012345678';
const keyed = [
  ['a number', { partitionKey: { name: 'p', type: 'N' } }, { p: { N: LONG } }, LONG],
  ['binary', { partitionKey: { name: 'p', type: 'B' } }, { p: { B: new Uint8Array([0, 255]) } }, 'AP8='],
  [
    'a string and a number',
    { partitionKey: 'p', sortKey: { name: 's', type: 'N' } },
    { p: { S: 'a",é' }, s: { N: LONG } },
    `["a\\",é",${LONG}]`,
  ],
] as const;
const copies = {
  script: {
    script: `function OnUpdate(doc, meta) { log(meta.id); dst[meta.id] = { n: 1 }; couchbase.increment(dst, meta); log(dst[meta.id].n, Object.keys(meta.key)); }
      function OnDelete(meta) { delete dst[meta.id]; }`,
  },
  module: {
    definition: defineFunction(
      { source: writableTable(), bindings: { dst: writableTable() } },
      {
        async onUpdate(doc, meta, { dst, log }) {
          log(meta.id);
          await dst.put(meta.key, { n: 1 });
          await dst.increment(doc);
          log((await dst.get(meta.id))!['n'], Object.keys(meta.key));
        },
        onDelete: (meta, { dst }) => dst.delete(Object.values(meta.key) as never),
      },
    ),
  },
};

test.each(
  keyed.flatMap((row) => (['script', 'module'] as const).map((runtime) => [runtime, ...row] as const)),
)('a %s handles a key of %s', async (runtime, _, schema, Key, id) => {
  const sim = await deployed({
    ...copies[runtime],
    bindings: { dst },
    tables: { source: schema, dst: schema },
  });
  const client = sdk(sim);
  await client.putItem({ TableName: 'source', Item: Key });
  await sim.settle();
  expect(await sim.logs()).toEqual([id, `1 ${JSON.stringify(Object.keys(Key))}`]);
  expect((await client.scan({ TableName: 'dst' })).Items).toEqual([
    { ...Key, n: { N: '1' }, count: { N: '1' } },
  ]);
  await client.deleteItem({ TableName: 'source', Key });
  await sim.settle();
  expect(await sim.table('dst').all()).toEqual({});
});
