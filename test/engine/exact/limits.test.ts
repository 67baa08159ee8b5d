import { expect } from 'vitest';
import { before } from '../../support/requests.ts';
import { RUNTIMES, testEachKind } from './kinds.ts';
import { addFromOutside, crash, expectResult, isTransaction } from './steps.ts';
import { counter } from './totals.ts';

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
