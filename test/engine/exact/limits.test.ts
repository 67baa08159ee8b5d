import { expect } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { after, before } from '../../support/requests.ts';
import { documents } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind } from './kinds.ts';
import { addFromOutside, crash, expectResult, isTransaction, writeTogether } from './steps.ts';
import { additions, counter } from './totals.ts';

testEachKind([
  {
    name: 'a call whose every request changes the item that it read fails, and says why',
    kinds: ['module'],
    module: {
      async onUpdate(_doc, _meta, { dst, api }) {
        const { count } = await dst.get('total');
        await api.get(`/${count}`);
        await dst.put('total', { count: count + 1 });
      },
    },
    async run({ sim, api, write }) {
      await sim.table('dst').put('total', { count: 0 });
      await sim.deploy();
      api.answer = () => addFromOutside(sim, 'total', 'count');
      await write({ a: {} });
      expect(await sim.failures()).toMatchObject([{ error: expect.stringContaining('changed 200 times') }]);
      expect(await sim.table('dst').get('total')).toEqual({ count: api.paths.length });
    },
  },
  {
    name: 'a healthy change is no failure because four workers in a row have died with it',
    ...counter,
    async run(scene) {
      await scene.sim.deploy();
      before(scene.sim, isTransaction, crash, 4);
      await scene.write({ a: { to: 'total' } });
      await expectResult(scene, { total: { count: 1 } });
    },
  },
  {
    name: 'changes to more attributes of one item than a condition can check lose no outside addition',
    kinds: RUNTIMES,
    script: `function OnUpdate(doc, meta) { var stats = dst.stats; stats[meta.id]++; dst.stats = stats; }`,
    module: {
      async onUpdate(_doc, { id }, { dst }) {
        const stats = await dst.get('stats');
        await dst.put('stats', { ...stats, [id]: stats[id] + 1 });
      },
    },
    async run(scene) {
      const { sim } = scene;
      const stats = documents(200, () => 0);
      await sim.table('dst').put('stats', { ...stats, outside: 0 });
      await sim.deploy();
      before(sim, isTransaction, () => addFromOutside(sim, 'stats', 'outside'));
      await writeTogether(sim, additions(200));
      await expectResult(scene, { stats: { ...documents(200, () => 1), outside: 1 } });
    },
  },
  {
    name: 'calls that each change more attributes than a condition can check are exact on four shards',
    kinds: RUNTIMES,
    options: { shards: 4 },
    script: `function OnUpdate(doc) {
      var stats = dst.stats;
      for (var index = doc.from; index < doc.from + 140; index++) stats['k' + index]++;
      dst.stats = stats;
    }`,
    module: {
      async onUpdate({ from }, _meta, { dst }) {
        const stats = await dst.get('stats');
        for (let index = from; index < from + 140; index++) stats[`k${index}`]++;
        await dst.put('stats', stats);
      },
    },
    async run(scene) {
      const { sim } = scene;
      await sim.table('dst').put(
        'stats',
        documents(560, () => 0),
      );
      await sim.deploy();
      await writeTogether(
        sim,
        documents(4, (index) => ({ from: index * 140 })),
      );
      await expectResult(scene, { stats: documents(560, () => 1) });
    },
  },
  {
    name: 'a replay counts once although its worker dies after the commit',
    script: `function OnUpdate() {
      if (!aux.ready) throw new Error('not ready');
      couchbase.increment(dst, { id: 'total' });
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst, aux }) {
        if (!(await aux.get('ready'))) throw new Error('not ready');
        await dst.increment('total');
      },
    },
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      await writeTogether(sim, additions(5));
      await sim.table('aux').put('ready', true);
      after(sim, isTransaction, crash);
      await sim.replay();
      await sim.advance(10 * MINUTE);
      await expectResult(scene, { total: { count: 5 } });
    },
  },
  {
    name: 'a table without transactions is refused at the gate',
    kinds: RUNTIMES,
    ...counter,
    async run({ sim }) {
      sim.aws.interceptors.add(async ({ action, input }, proceed) => {
        const answer = (await proceed()) as { Table: object };
        if (action !== 'DescribeTable' || input['TableName'] !== 'dst') return answer;
        return { Table: { ...answer.Table, MultiRegionConsistency: 'STRONG' } };
      });
      await expect(sim.deploy()).rejects.toThrow('Table dst is a strongly consistent global table');
    },
  },
]);
