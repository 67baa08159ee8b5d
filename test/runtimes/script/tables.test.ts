import { describe, expect, test } from 'vitest';
import { places, probe } from './probe.ts';

const { run, sim } = probe({
  bindings: { lines: { table: 'lines' }, limit: { constant: { days: [30] } } },
  tables: {
    lines: {
      partitionKey: 'order',
      sortKey: { name: 'n', type: 'N' },
      indexes: { bySku: { partitionKey: 'sku' } },
    },
  },
});
const refusal = (code: number, name: string, flag: string) => ({
  success: false,
  error: { code, name, desc: expect.any(String), [flag]: true },
});
const notFound = refusal(1, 'LCB_KEY_ENOENT', 'key_not_found');
const mismatch = refusal(2, 'LCB_KEY_EEXISTS', 'cas_mismatch');
const stored = (id: string) => ({ success: true, meta: { id, cas: expect.stringMatching(/^\d{1,20}$/) } });

describe.each(places)('in %s', (place) => {
  test('table[key] reads, assigns and deletes, also from callbacks and try blocks', async () => {
    const code = `
      var seen = [typeof dst['k'], 'k' in dst, delete dst['k']];
      var save = (table) => (key) => { try { table[key] = { key: key }; } finally { seen.push(table[key]); } };
      ['k', 7].forEach(save(dst));
      dst['k'].key = 'a copy';
      var written = ['k' in dst, ro['k'], dst['7']];
      delete dst['k'];
      return [seen, written, [typeof dst['k'], typeof missing_binding, limit]];`;
    expect(await run(code, place)).toEqual([
      ['undefined', false, true, { key: 'k' }, { key: 7 }],
      [true, { key: 'k' }, { key: 7 }],
      ['undefined', 'undefined', { days: [30] }],
    ]);
    expect(await sim().table('dst').get('k')).toBeUndefined();
    expect(await sim().table('dst').get('7')).toEqual({ key: 7 });
  });

  test.each(['dst', 'src'])('whole documents and CAS work on %s', async (table) => {
    const code = `
      var t = ${table}, id = { id: 'doc' }, r = {};
      r.missing = [couchbase.get(t, id), couchbase.replace(t, id, 1), couchbase.delete(t, id), couchbase.touch(t, id)];
      r.inserted = couchbase.insert(t, id, { n: 1 });
      r.again = couchbase.insert(t, id, { n: 9 });
      r.got = couchbase.get(t, id);
      r.replaced = couchbase.replace(t, r.got.meta, { n: 2 });
      r.stale = [couchbase.replace(t, r.got.meta, { n: 9 }), couchbase.delete(t, r.got.meta)];
      r.upserted = couchbase.upsert(t, r.got.meta, { n: 3 });
      r.cached = couchbase.get(t, id, { cache: true });
      r.deleted = couchbase.delete(t, r.upserted.meta);
      r.after = couchbase.get(t, id, { cache: true });
      r.counts = [couchbase.decrement(t, id), couchbase.increment(t, id), couchbase.increment(t, id)];
      couchbase.mutateIn(t, id, [couchbase.MutateInSpec.upsert('a', 2)]);
      r.parts = couchbase.lookupIn(t, id, ['a', 'count'].map((path) => couchbase.LookupInSpec.get(path))).doc;
      delete t['doc'];
      return r;`;
    const result = await run(code, place);
    expect(result).toEqual({
      missing: [notFound, notFound, notFound, notFound],
      inserted: stored('doc'),
      again: refusal(2, 'LCB_KEY_EEXISTS', 'key_already_exists'),
      got: { success: true, doc: { n: 1 }, meta: { ...result.inserted.meta, datatype: 'json' } },
      replaced: stored('doc'),
      stale: [mismatch, mismatch],
      upserted: stored('doc'),
      cached: { success: true, doc: { n: 3 }, meta: { ...result.upserted.meta, datatype: 'json' } },
      deleted: stored('doc'),
      after: notFound,
      counts: [-1, 0, 1].map((count) => ({ ...stored('doc'), doc: { count } })),
      parts: [2, 1].map((value) => ({ value, success: true })),
    });
  });
});

test.each([
  ['dst.k = undefined', /^EventingError: .*undefined/],
  ['dst.k = function () {}', /^EventingError: .*function/],
  ['dst.k = Symbol()', /^EventingError: .*symbol/],
  ['dst[Symbol()] = 1', /^EventingError: .*symbol/],
  ['delete dst[Symbol()]', /^KVError/],
  ['ro.k = 1', /^EventingError: The binding ro is read-only/],
  ['delete ro.k', /^EventingError: .*read-only/],
  ...['insert', 'upsert', 'replace', 'delete', 'touch', 'increment', 'decrement', 'mutateIn'].map(
    (name) => [`couchbase.${name}(ro, { id: 'k' }, [])`, /^EventingError: .*read-only/] as const,
  ),
  ['dst[""] = 1', /^KVError: .*empty/],
  ['dst["k".repeat(2049)]', /^KVError: .*2049 bytes/],
  ['dst.k = "x".repeat(410000)', /^KVError: .*too large/],
  ['var a = {}; a.a = a; dst.k = a', /^KVError: .*contains itself/],
  ['lines["o1"]', /^KVError: .*JSON.stringify\(\[order, n\]\)/],
  ['lines[\'["o1",1]\'] = { sku: 5 }', /^KVError: .*index bySku/],
  ['couchbase.get({}, { id: "k" })', /^TypeError: .*table binding/],
  ['couchbase.get(dst)', /^TypeError: .*"id"/],
  ['couchbase.get(dst, "k")', /^TypeError: .*"id"/],
  ['couchbase.get(dst, { id: "" })', /^TypeError: .*"id"/],
  ['couchbase.insert(dst, { id: "k" })', /^TypeError: .*undefined/],
  ['couchbase.upsert(dst, { id: "k" }, log)', /^TypeError: .*function/],
  ['couchbase.replace(dst, { id: "k", cas: 1 }, 1)', /^TypeError: .*cas must be a string/],
  ['couchbase.upsert(dst, { id: "k", expiry_date: 5 }, 1)', /^TypeError: .*valid Date/],
  ['couchbase.upsert(dst, { id: "k" }, 1, true)', /^TypeError: .*options/],
  ['couchbase.upsert(dst, { id: "k" }, 1, { self_recursion: 1 })', /^TypeError: .*true or false/],
  ['couchbase.query(lines, { partition: "a", index: "no" })', /^KVError: .*Its indexes: bySku/],
  ['couchbase.query(dst, { partition: "a", sort: { from: 1 } })', /^KVError: .*no sort key/],
  ['couchbase.query(lines, { partition: "a", limit: 0 })', /^KVError: .*limit/],
])('%s throws where a catch sees it', async (code, error) => {
  await expect(run(code)).rejects.toThrow(error);
  expect(await sim().table('dst').get('k')).toBeUndefined();
});

test('a counter spares other fields, and refuses what is not a number', async () => {
  const code = `
    dst.c = { count: 41, name: 'x' }; dst.text = { count: '1' }; dst.bare = 5;
    return ['c', 'text', 'bare'].map((id) => couchbase.increment(dst, { id: id })).concat(dst.c);`;
  const notNumber = refusal(0xc1, 'LCB_DELTA_BADVAL', 'not_number');
  expect(await run(code)).toEqual([
    { ...stored('c'), doc: { count: 42 } },
    notNumber,
    notNumber,
    { count: 42, name: 'x' },
  ]);
});

test('expiry is set by a write or a touch, and removed by a write that gives none', async () => {
  const code = `
    var at = Math.ceil(Date.now() / 1000) * 1000 + 3600000;
    var left = (id) => { var date = couchbase.get(dst, { id: id }).meta.expiry_date; return date ? date - at : null; };
    var changes = {
      kept: () => {},
      touched: (id) => couchbase.touch(dst, { id: id, cas: '1', expiry_date: new Date(at + 7200000) }),
      passedBack: (id) => couchbase.replace(dst, couchbase.get(dst, { id: id }).meta, { a: 2 }),
      assigned: (id) => { dst[id] = dst[id]; },
      untouched: (id) => couchbase.touch(dst, { id: id }),
      counted: (id) => couchbase.increment(dst, { id: id }),
      mutated: (id) => couchbase.mutateIn(dst, { id: id }, [couchbase.MutateInSpec.upsert('a', 2)]),
    };
    return Object.keys(changes).map((id) => {
      couchbase.insert(dst, { id: id, expiry_date: new Date(at + 999) }, { a: 1 });
      changes[id](id);
      return left(id);
    }).concat(dst.kept);`;
  expect(await run(code)).toEqual([0, 7_200_000, 0, null, null, null, null, { a: 1 }]);
  await sim().advance(3_700_000);
  expect(await run('return [dst.kept, dst.touched, dst.counted]')).toEqual([
    null,
    { a: 1 },
    { a: 1, count: 1 },
  ]);
});

test('an expired item is missing before DynamoDB deletes it', async () => {
  const code = `
    var id = { id: 'old' }, expire = () => couchbase.upsert(dst, { id: 'old', expiry_date: new Date(Date.now() - 5000) }, { count: 9 });
    expire();
    var seen = [typeof dst.old, couchbase.get(dst, id), couchbase.replace(dst, id, 1), couchbase.insert(dst, id, 1).success];
    expire();
    return seen.concat(couchbase.increment(dst, id).doc);`;
  expect(await run(code)).toEqual(['undefined', notFound, notFound, true, { count: 1 }]);
});

test('a binary document says so', async () => {
  const code = `
    dst.bin = new Uint8Array([0, 255]).buffer;
    var got = couchbase.get(dst, { id: 'bin' });
    return [got.meta.datatype, got.doc instanceof ArrayBuffer, Array.from(new Uint8Array(dst.bin))];`;
  expect(await run(code)).toEqual(['binary', true, [0, 255]]);
});

test.each(['OnUpdate', 'OnDeploy'] as const)(
  'a query in %s pages, narrows and sees earlier writes',
  async (place) => {
    const code = `
    for (var n = 1; n <= 5; n++) lines[JSON.stringify(['o1', n])] = { sku: n % 2 ? 'odd' : 'even', pad: 'x'.repeat(300000) };
    var numbers = (query) => Array.from(couchbase.query(lines, query), (row) => row.doc.n);
    var found = [
      numbers({ partition: 'o1' }),
      numbers({ partition: 'o1', sort: { from: 2, to: 4 }, descending: true, limit: 2 }),
      numbers({ partition: 'even', index: 'bySku' }).sort(),
    ];
    var rows = couchbase.query(lines, { partition: 'o1' });
    for (var row of rows) couchbase.delete(lines, row.meta);
    rows.close();
    return found.concat([numbers({ partition: 'o1' })]);`;
    expect(await run(code, place)).toEqual([[1, 2, 3, 4, 5], [4, 3], [2, 4], []]);
  },
);
