import { expect } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { after, recordRequests, writesTo } from '../../support/requests.ts';
import type { Scene } from '../scenarios/case.ts';
import { testEachKind } from './kinds.ts';
import { crash, deployAndIdle, expectResult, loseAnswer, recordBatches, writeTogether } from './steps.ts';
import { additions, casLoop, counter, getAndPut } from './totals.ts';

async function countTo200(scene: Scene): Promise<void> {
  await scene.sim.deploy();
  await writeTogether(scene.sim, additions(200));
  await expectResult(scene, { total: { count: 200 } });
}

testEachKind([
  { name: '200 changes are counted by get and put', ...getAndPut, run: countTo200 },
  { name: '200 changes are counted on four shards', options: { shards: 4 }, ...getAndPut, run: countTo200 },
  {
    name: '200 changes are counted by couchbase.get and upsert',
    kinds: ['script'],
    script: `function OnUpdate(doc) {
      var read = couchbase.get(dst, { id: doc.to });
      couchbase.upsert(dst, { id: doc.to }, { count: read.success ? read.doc.count + 1 : 1 });
    }`,
    run: countTo200,
  },
  {
    name: '200 changes are counted after a request each',
    script: `function OnUpdate(doc, meta) {
      curl('GET', api, { path: '/' + meta.id });
      dst.total = { count: (dst.total || { count: 0 }).count + 1 };
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, api }) {
        await api.get(`/${id}`);
        const total = await dst.get('total');
        await dst.put('total', { count: (total?.count ?? 0) + 1 });
      },
    },
    async run(scene) {
      await countTo200(scene);
      expect(scene.api.paths).toHaveLength(200);
    },
  },
  {
    name: '100 items are counted in a backfill',
    options: { feedBoundary: 'everything' },
    ...getAndPut,
    async run(scene) {
      await scene.write(additions(100));
      await scene.sim.advance(HOUR);
      await scene.sim.deploy();
      await scene.sim.advance(10 * MINUTE);
      await expectResult(scene, { total: { count: 100 } });
    },
  },
  {
    name: '100 timer callbacks are counted',
    script: `
      function OnUpdate(doc, meta) { createTimer(Ring, new Date(Date.now() + 1000), meta.id, {}); }
      function Ring() { dst.total = { count: (dst.total || { count: 0 }).count + 1 }; }`,
    module: {
      onUpdate: (_doc, { id }, { createTimer, now }) => createTimer('Ring', new Date(now() + 1000), id, {}),
      async Ring(_context, { dst }) {
        const total = await dst.get('total');
        await dst.put('total', { count: (total?.count ?? 0) + 1 });
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      await writeTogether(scene.sim, additions(100));
      await scene.sim.advance(MINUTE);
      await expectResult(scene, { total: { count: 100 } });
      expect(await scene.sim.timers()).toEqual([]);
    },
  },
  {
    name: 'a counter reads 300 after 300 changes that are redelivered in other batches',
    options: { batchSize: 100, seed: 1 },
    ...counter,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      await sim.faults({ redelivery: 0.5, rebatching: 0.5 });
      const batches = recordBatches(sim);
      await writeTogether(sim, additions(300));
      expect(batches().reduce((sum, size) => sum + size)).toBeGreaterThan(300);
      await expectResult(scene, { total: { count: 300 } });
    },
  },
  {
    name: 'a counter reads 300 after 300 changes with 1% kills',
    options: { batchSize: 50 },
    ...counter,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      await sim.faults({ kills: 0.01 });
      // The batches take so few requests that chance alone may kill nothing.
      after(sim, writesTo('dst'), crash);
      const batches = recordBatches(sim);
      await writeTogether(sim, additions(300));
      expect(batches().length).toBeGreaterThan(300 / 50);
      await expectResult(scene, { total: { count: 300 } });
    },
  },
  {
    name: 'a counter reads 150 after 150 changes and a lost answer',
    ...counter,
    async run(scene) {
      await scene.sim.deploy();
      after(scene.sim, writesTo('dst'), loseAnswer);
      await writeTogether(scene.sim, additions(150));
      await expectResult(scene, { total: { count: 150 } });
    },
  },
  {
    name: 'an insert whose answer is lost still counts as the first',
    script: `function OnUpdate(doc, meta) {
      if (couchbase.insert(dst, meta, {}).success) curl('GET', api, { path: '/' + meta.id });
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, api }) {
        if (await dst.insert(id, {})) await api.get(`/${id}`);
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      after(scene.sim, writesTo('dst'), loseAnswer);
      await scene.write({ a: { v: 1 } });
      await scene.write({ a: { v: 2 } });
      await expectResult(scene, { a: {} });
      expect(scene.api.paths).toEqual(['/a']);
    },
  },
  {
    name: 'CAS loops of 100 changes on one item take a few requests',
    ...casLoop,
    async run(scene) {
      await deployAndIdle(scene.sim);
      const requests = recordRequests(scene.sim);
      await writeTogether(scene.sim, additions(100));
      await expectResult(scene, { total: { count: 100 } });
      expect(requests.length).toBeLessThanOrEqual(10);
    },
  },
]);
