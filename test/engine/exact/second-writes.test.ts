// Calls that write an item, commit early, and write it again from the same variable.
import { expect } from 'vitest';
import { testEachKind } from './kinds.ts';
import { addFromOutside, expectResult, writeTogether } from './steps.ts';
import { additions } from './totals.ts';

testEachKind([
  {
    name: 'a number that only the second write changes is exact on four shards',
    options: { shards: 4 },
    script: `function OnUpdate(doc, meta) {
      var total = dst.total;
      total.started++;
      dst.total = total;
      curl('GET', api, { path: '/' + meta.id });
      total.sent++;
      dst.total = total;
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, api }) {
        const total = await dst.get('total');
        total.started++;
        await dst.put('total', total);
        await api.get(`/${id}`);
        total.sent++;
        await dst.put('total', total);
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      await sim.table('dst').put('total', { started: 0, sent: 0 });
      await sim.deploy();
      await writeTogether(sim, additions(20));
      await expectResult(scene, { total: { started: 20, sent: 20 } });
      expect(api.paths).toHaveLength(20);
    },
  },
  {
    name: 'a write after an insert does not erase what another writer added during the request',
    script: `function OnUpdate() {
      couchbase.insert(dst, { id: 'job' }, { state: 'sending', count: 0 });
      curl('GET', api, {});
      dst.job = { state: 'sent', count: 0 };
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst, api }) {
        await dst.insert('job', { state: 'sending', count: 0 });
        await api.get('');
        await dst.put('job', { state: 'sent', count: 0 });
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      scene.api.answer = () => addFromOutside(scene.sim, 'job', 'count');
      await scene.write({ a: {} });
      await expectResult(scene, { job: { state: 'sent', count: 1 } });
    },
  },
]);
