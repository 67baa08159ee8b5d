import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { after, before, stateRows, writesTo } from '../../support/requests.ts';
import type { Doc } from '../scenarios/case.ts';
import { MODULES, RUNTIMES, testEachKind, type Code } from './kinds.ts';
import { crash, expectResult, writeTogether } from './steps.ts';

/** Revision 1 throws after it has counted. */
const throwing: Code = {
  script: `function OnUpdate(doc, meta) {
    couchbase.increment(dst, { id: 'counter' });
    dst.total = { count: (dst.total || { count: 0 }).count + 1 };
    if (doc.bad && rev === 1) throw new Error('not yet');
    aux[meta.id] = {};
  }`,
  module: {
    async onUpdate({ bad }, { id }, { dst, aux, rev }) {
      await dst.increment('counter');
      await dst.put('total', { count: ((await dst.get('total'))?.count ?? 0) + 1 });
      if (bad && rev === 1) throw new Error('not yet');
      await aux.put(id, {});
    },
  },
};

function counted(count: number): Record<string, Doc> {
  return { counter: { count }, total: { count } };
}

testEachKind([
  {
    name: 'a call that counts and then throws has counted once after its replays',
    ...throwing,
    async run(scene, kind) {
      const { sim, dst } = scene;
      await sim.deploy();
      await writeTogether(sim, { a: {}, b: { bad: true }, c: {} });
      // Only a module whose writes are still buffered can drop them.
      const afterThrow = counted(kind === 'module' ? 2 : 3);
      expect(await dst()).toEqual(afterThrow);
      await sim.replay();
      expect(await sim.failures()).toMatchObject([{ id: 'b', error: 'Error: not yet' }]);
      expect(await dst()).toEqual(afterThrow);
      await scene.upgrade(2);
      await sim.replay();
      await expectResult(scene, counted(3));
      expect(await sim.table('aux').all()).toEqual({ a: {}, b: {}, c: {} });
    },
  },
  {
    name: 'a call that throws at every retry counts at most once',
    kinds: MODULES,
    options: { retries: 2 },
    ...throwing,
    async run({ sim, write, dst }, kind) {
      await sim.deploy();
      await write({ a: { bad: true } });
      expect(await sim.failures()).toMatchObject([{ id: 'a' }]);
      expect(await dst()).toEqual(kind === 'module' ? {} : counted(1));
    },
  },
  {
    name: 'a call that increments, throws once and is retried counts once',
    kinds: MODULES,
    options: { retries: 2 },
    module: {
      async onUpdate(_doc, _meta, { dst, api }) {
        const { status } = await api.get('/before');
        await dst.increment('total');
        if (status !== 200) throw new Error('Not ready.');
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      await sim.deploy();
      api.answer = () => (api.paths.length === 1 ? 202 : 200);
      await scene.write({ a: {} });
      await expectResult(scene, { total: { count: 1 } });
      expect(api.paths).toHaveLength(2);
    },
  },
  {
    name: 'a call that commits early, throws once and is retried keeps the number that it drew',
    options: { retries: 2 },
    script: `function OnUpdate() {
      var number = couchbase.increment(dst, { id: 'sequence' }).doc.count;
      if (curl('GET', api, { path: '/' + number }).status !== 200) throw new Error('Not ready.');
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst, api }) {
        const { status } = await api.get(`/${await dst.increment('sequence')}`);
        if (status !== 200) throw new Error('Not ready.');
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      await sim.deploy();
      api.answer = () => (api.paths.length === 1 ? 202 : 200);
      await scene.write({ a: {} });
      await expectResult(scene, { sequence: { count: 1 } });
      expect(api.paths).toEqual(['/1', '/1']);
    },
  },
  {
    name: 'a half-committed batch is finished exactly after a pause that outlasts its receipts',
    kinds: RUNTIMES,
    script: `function OnUpdate(doc) {
      couchbase.increment(dst, { id: 'started' });
      if (!doc.slow) return;
      curl('GET', api, { path: '/' });
      couchbase.increment(aux, { id: 'finished' });
    }`,
    module: {
      async onUpdate({ slow }, _meta, { dst, aux, api }) {
        await dst.increment('started');
        if (!slow) return;
        await api.get('/');
        await aux.increment('finished');
      },
    },
    async run(scene) {
      const { sim } = scene;
      const mapping = () => sim.fn.mapping ?? expect.fail('The function is not deployed.');
      await sim.deploy();
      before(sim, writesTo('aux'), (call) => {
        mapping().enabled = false;
        crash(call);
      });
      await writeTogether(sim, { a: { slow: true }, b: {}, c: {} });
      expect(await scene.dst()).toEqual({ started: { count: 3 } });
      expect(await sim.table('aux').all()).toEqual({});
      const receipts = await stateRows(sim, 'receipt#');
      expect(receipts).not.toEqual([]);

      await sim.pause();
      mapping().enabled = true;
      mapping().poke();
      await sim.advance(25 * HOUR);
      expect((await sim.status()).parked).toBe(true);
      await sim.advance(25 * HOUR);
      expect(await stateRows(sim, 'receipt#')).not.toContainEqual(receipts[0]);
      await sim.resume();
      await sim.advance(10 * MINUTE);
      await expectResult(scene, { started: { count: 3 } });
      expect(await sim.table('aux').all()).toEqual({ finished: { count: 1 } });
    },
  },
  {
    name: 'a journal larger than one row gives a redelivered call what it had read',
    kinds: RUNTIMES,
    script: `function OnUpdate() {
      var length = aux.one.text.length + aux.two.text.length;
      couchbase.increment(dst, { id: 'total' });
      curl('GET', api, { path: '/' + length });
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst, aux, api }) {
        const length = (await aux.get('one')).text.length + (await aux.get('two')).text.length;
        await dst.increment('total');
        await api.get(`/${length}`);
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      const aux = sim.table('aux');
      // Random bytes do not compress, so the two items cannot fit in one row of 400 KB.
      for (const id of ['one', 'two']) await aux.put(id, { text: randomBytes(225_000).toString('base64') });
      await sim.deploy();
      after(sim, writesTo('dst'), async (call) => {
        await aux.put('one', { text: '' });
        crash(call);
      });
      await scene.write({ a: {} });
      await expectResult(scene, { total: { count: 1 } });
      expect(api.paths).toEqual(['/600000']);

      await sim.advance(50 * HOUR);
      expect(await stateRows(sim, 'receipt#')).toEqual([]);
      expect(JSON.stringify(await stateRows(sim, '')).length).toBeLessThan(50_000);
    },
  },
]);
