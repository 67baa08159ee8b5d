import { expect, test } from 'vitest';
import { deployed, dst, src } from '../../support/simulate.ts';
import { probe } from './probe.ts';

const { run } = probe();
const before = { a: { b: [1, 2] }, s: 'text', 'x.y': 1 };
const PRELUDE = `var M = couchbase.MutateInSpec, L = couchbase.LookupInSpec, id = { id: 'd' };
  dst.d = ${JSON.stringify(before)};`;
const mutate = (specs: string) => run(`${PRELUDE} return [couchbase.mutateIn(dst, id, [${specs}]), dst.d];`);

test.each([
  ['M.insert("n", null)', { n: null }],
  ['M.upsert("s", { d: new Date(0) })', { s: { d: '1970-01-01T00:00:00.000Z' } }],
  ['M.upsert("p.q.r", 1, { create_path: true })', { p: { q: { r: 1 } } }],
  ['M.replace("a.b[-1]", 9), M.replace("`x.y`", 2)', { a: { b: [1, 9] }, 'x.y': 2 }],
  ['M.remove("a.b[0]"), M.remove("s")', { a: { b: [2] }, s: undefined }],
  ['M.arrayAppend("a.b", [3]), M.arrayPrepend("a.b", 0)', { a: { b: [0, 1, 2, [3]] } }],
  ['M.arrayInsert("a.b[1]", 7), M.arrayInsert("a.b[3]", 8)', { a: { b: [1, 7, 2, 8] } }],
  ['M.arrayAddUnique("a.b", "1")', { a: { b: [1, 2, '1'] } }],
  ['M.arrayAppend("p.list", 1, { create_path: true })', { p: { list: [1] } }],
  ['M.upsert("l", []), M.arrayAddUnique("l", 3)', { l: [3] }],
  ['JSON.parse(JSON.stringify(M.upsert("s", 1)))', { s: 1 }],
  ['((v) => [M.upsert("s", v), v.push(2)][0])([1])', { s: [1] }],
])('%s', async (specs, changes) => {
  expect(await mutate(specs)).toEqual([
    { success: true, meta: { id: 'd', cas: expect.any(String) } },
    { ...before, ...changes },
  ]);
});

test.each([
  ['M.insert("s", 1)', 'field_already_exists'],
  ['M.arrayAddUnique("a.b", 2)', 'field_already_exists'],
  ['M.replace("n", 1)', 'field_not_found'],
  ['M.remove("a.b[2]")', 'field_not_found'],
  ['M.upsert("p.q", 1)', 'field_not_found'],
  ['M.arrayAppend("list", 1)', 'field_not_found'],
  ['M.arrayInsert("a.b[3]", 1)', 'field_not_found'],
  ['M.replace("p.q", 1, { create_path: true })', 'field_not_found'],
])('%s is refused with %s, and no spec applies', async (spec, flag) => {
  const [result, after] = await mutate(`M.upsert("first", 1), ${spec}`);
  expect(result).toMatchObject({
    success: false,
    error: { [flag]: true, name: expect.stringMatching(/^LCB_ERR_SUBDOC_PATH/) },
  });
  expect(after).toEqual(before);
});

test.each([
  ['M.arrayAppend("s", 1)', /^KVError: .*path mismatch at "s"/],
  ['M.upsert("s.t", 1)', /^KVError: .*path mismatch/],
  ['M.upsert("a..b", 1)', /^KVError: .*path invalid/],
  ['M.upsert("a.b[0]", 1)', /^KVError: .*path invalid/],
  ['M.arrayInsert("a.b", 1)', /^KVError: .*path invalid/],
  ['M.arrayAddUnique("a.b", {})', /^KVError: .*value invalid/],
  ['M.upsert("n")', /^KVError: .*must be JSON/],
  ['M.upsert(1, 1)', /^TypeError: .*path must be a string/],
  ['M.upsert("n", 1, { create_path: "yes" })', /^TypeError: .*true or false/],
  ['L.get("s")', /^TypeError: .*MutateInSpec/],
  ['null', /^TypeError: .*MutateInSpec/],
  ['', /^TypeError: .*MutateInSpec/],
])('[%s] throws', async (specs, error) => {
  await expect(mutate(specs)).rejects.toThrow(error);
});

test('mutateIn needs the document, honours CAS and sets expiry', async () => {
  const code = `${PRELUDE}
    var specs = [M.upsert('n', 1)], meta = couchbase.get(dst, id).meta;
    meta.expiry_date = new Date('2100-01-01');
    return [
      couchbase.mutateIn(dst, { id: 'none' }, specs).error.key_not_found,
      couchbase.mutateIn(dst, meta, specs).meta.expiry_date,
      couchbase.mutateIn(dst, meta, specs).error.cas_mismatch,
      couchbase.mutateIn(dst, id), couchbase.lookupIn(dst, id), typeof dst.none];`;
  const nothing = { success: true };
  expect(await run(code)).toEqual([true, '2100-01-01T00:00:00.000Z', true, nothing, nothing, 'undefined']);
});

test('lookupIn answers each path by itself', async () => {
  const code = `${PRELUDE}
    var specs = ['a.b[1]', 'none', 's.t', 'a..b', 'a'].map((path) => L.get(path));
    return [couchbase.lookupIn(ro, id, specs), couchbase.lookupIn(ro, { id: 'none' }, specs).error.key_not_found];`;
  const no = { success: false };
  expect(await run(code)).toMatchObject([
    { success: true, doc: [{ value: 2, success: true }, no, no, no, { value: before.a, success: true }] },
    true,
  ]);
  await expect(run(`${PRELUDE} couchbase.lookupIn(dst, id, [M.remove('s')])`)).rejects.toThrow(/^TypeError/);
});

test('xattrs are apart from the document, and outlast its replacement only on the source', async () => {
  const code = `${PRELUDE}
    var x = { xattrs: true };
    return [dst, src].map((t) => {
      var xattr = () => couchbase.lookupIn(t, id, [L.get('s', x)]).doc[0].value;
      t.d = { s: 'body' };
      couchbase.mutateIn(t, id, [M.insert('s', [1], x), M.arrayAppend('s', 2, x)]);
      couchbase.increment(t, id);
      couchbase.touch(t, { id: 'd', expiry_date: new Date('2100-01-01') });
      return [t.d, xattr()];
    });`;
  const both = [{ s: 'body', count: 1 }, [1, 2]];
  expect(await run(code)).toEqual([both, both]);

  const sim = await deployed({
    bindings: { src, dst },
    script: `function OnUpdate(doc, meta, xattrs) {
      if (xattrs.seen) return log('again', doc, xattrs);
      var id = { id: meta.id }, x = { xattrs: true };
      [src, dst].forEach((t) => {
        t[meta.id] = doc;
        couchbase.mutateIn(t, id, [couchbase.MutateInSpec.upsert('seen', 1, x)]);
        t[meta.id] = { n: 2 };
        couchbase.replace(t, id, { n: 3 });
        couchbase.upsert(t, id, { n: 4 }, { self_recursion: true });
        log(couchbase.lookupIn(t, id, [couchbase.LookupInSpec.get('seen', x)]).doc[0].success);
      });
    }`,
  });
  await sim.source.put('a', { n: 1 });
  await sim.settle();
  expect(await sim.logs()).toEqual(['true', 'false', 'again {"n":4} {"seen":1}']);
});
