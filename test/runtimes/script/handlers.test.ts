import { expect, test } from 'vitest';
import { sdk } from '../../core/items/sdk.ts';
import { deployed, dst, src, start } from '../../support/simulate.ts';

test('the entry points get what Couchbase passes, with key and previous', async () => {
  const sim = await deployed({
    script: `
      function OnDeploy(action) { log({ action }); }
      function OnUpdate(doc, meta, xattrs) { log({ doc, meta, xattrs, previous: meta.previous, isDate: meta.expiry_date instanceof Date }); }
      function OnDelete(meta, options) { log({ meta, options, previous: meta.previous }); }`,
  });
  const expiration = Math.ceil((await sim.now()).getTime() / 1000) + 3600;
  await sim.source.put('a', { n: 1 });
  await sim.source.put('a', new Uint8Array([1]), { expiresAt: new Date(expiration * 1000) });
  await sim.advance(7_200_000);
  await sim.source.put('a', 'text');
  await sim.source.delete('a');
  await sim.settle();
  const keyspace = { bucket_name: 'source', scope_name: '_default', collection_name: '_default' };
  const meta = { id: 'a', cas: expect.stringMatching(/^\d+$/), expiration: 0, keyspace, key: { _id: 'a' } };
  const expiring = { expiration, expiry_date: new Date(expiration * 1000).toISOString(), datatype: 'binary' };
  expect((await sim.logs()).map((line) => JSON.parse(line))).toEqual([
    { action: { reason: 'deploy', delay: 0 } },
    { doc: { n: 1 }, meta: { ...meta, datatype: 'json' }, xattrs: {}, isDate: false },
    { doc: 'AQ==', meta: { ...meta, ...expiring }, xattrs: {}, previous: { n: 1 }, isDate: true },
    { meta, options: { expired: true }, previous: 'AQ==' },
    { doc: 'text', meta: { ...meta, datatype: 'json' }, xattrs: {}, isDate: false },
    { meta, options: { expired: false }, previous: 'text' },
  ]);
});

test('eventId and time are left out when a meta is logged, copied or listed, even once they are read', async () => {
  const sim = await deployed({
    script: `function OnUpdate(doc, meta) {
      log(typeof meta.eventId, meta.time instanceof Date, meta.time === meta.time);
      const listed = [];
      for (const name in meta) listed.push(name);
      log(/eventId|time/.test(JSON.stringify([meta, { ...meta }, listed])));
    }`,
  });
  await sim.source.put('a', {});
  await sim.settle();
  expect(await sim.logs()).toEqual(['string true true', 'false']);
});

test('a meta can be changed and passed back, and only self_recursion triggers the function', async () => {
  const sim = await deployed({
    bindings: { src },
    script: `'use strict';
    function OnUpdate(doc, meta) {
      meta.previous = doc.step;
      log(meta.id, meta.previous);
      var again = { self_recursion: true };
      if (doc.step === 0) { meta.id += '+'; couchbase.insert(src, meta, { step: 1 }, again); }
      if (doc.step === 1) couchbase.upsert(src, meta, { step: 2 }, again);
      if (doc.step === 2) couchbase.replace(src, meta, { step: 3 }, again);
      if (doc.step === 3) couchbase.mutateIn(src, meta, [couchbase.MutateInSpec.replace('step', 4)], again);
      if (doc.step === 4) { couchbase.replace(src, meta, { step: 5 }); couchbase.delete(src, { id: 'a' }); }
    }
    function OnDelete(meta) { log('deleted', meta.id); }`,
  });
  await sim.source.put('a', { step: 0 });
  await sim.settle();
  expect(await sim.logs()).toEqual(['a 0', 'a+ 1', 'a+ 2', 'a+ 3', 'a+ 4']);
  expect(await sim.source.all()).toEqual({ 'a+': { step: 5 } });
});

test("a failure keeps what was thrown, with the script's own lines, and earlier writes stand", async () => {
  const sim = await deployed({
    bindings: { dst },
    script: `const fire = (context) => { throw context; };
      function save(id) { dst[id] = undefined; }
      function OnUpdate(doc, meta) {
        dst[meta.id] = 'stands';
        createTimer(fire, new Date(0), 'r', { code: 7 });
        save(meta.id);
      }`,
  });
  await sim.source.put('a', {});
  await sim.advance(2000);
  const failures = await sim.failures();
  expect(failures.map(({ error }) => error).sort()).toEqual([
    'EventingError: A document cannot be undefined.',
    '{"code":7}',
  ]);
  expect(failures.find(({ id }) => id === 'a')!.stack).toMatch(
    /^EventingError.*\n +at save \(script.js:2:\d+\)\n +at OnUpdate \(script.js:6:\d+\)$/,
  );
  expect(await sim.table('dst').all()).toEqual({ a: 'stands' });
});

test('a script needs a handler, and cannot use a binding while it loads', async () => {
  await expect(start({ script: 'function helper() {}' })).rejects.toThrow('no handler');
  const sim = await start({ bindings: { dst }, script: 'const first = dst.a; function OnDelete() {}' });
  await expect(sim.deploy()).rejects.toThrow('Move this code into OnDeploy');
});

test(
  'twenty CAS loops on one item, racing a plain SDK writer, lose no update',
  { timeout: 180_000 },
  async () => {
    const sim = await deployed({
      bindings: { dst },
      script: `function OnUpdate(doc, meta) {
      for (var done = 0; done < 2; ) {
        var read = couchbase.get(dst, { id: 'total' });
        read.doc.n++;
        read.doc.by[meta.id] = done + 1;
        var result = couchbase.replace(dst, read.meta, read.doc);
        if (result.success) done++;
        else if (!result.error.cas_mismatch) throw result.error;
      }
    }`,
    });
    const client = sdk(sim);
    const ids = Array.from({ length: 20 }, (_, n) => `loop${n}`);
    await sim.table('dst').put('total', { n: 0, by: {} });
    await sim.pause();
    for (const id of ids) await sim.source.put(id, {});
    let [racing, outside] = [true, 0];
    const handled = sim
      .resume()
      .then(() => sim.settle())
      .finally(() => (racing = false));
    // It writes once for each step that the loops make, so they meet it throughout and still get to an end.
    for (let last = -1; racing && outside < 40;) {
      const { Item } = await client.getItem({ TableName: 'dst', Key: { _id: { S: 'total' } } });
      if (Number(Item!['n']!.N) === last) continue;
      const { Attributes } = await client.updateItem({
        TableName: 'dst',
        Key: { _id: { S: 'total' } },
        UpdateExpression: 'ADD n :one, outside :one',
        ExpressionAttributeValues: { ':one': { N: '1' } },
        ReturnValues: 'ALL_NEW',
      });
      [last, outside] = [Number(Attributes!['n']!.N), outside + 1];
    }
    await handled;
    await sim.settle();
    expect(outside).toBeGreaterThan(1);
    const by = Object.fromEntries(ids.map((id) => [id, 2]));
    expect(await sim.table('dst').get('total')).toEqual({ n: 40 + outside, outside, by });
    expect(await sim.failures()).toEqual([]);
  },
);
