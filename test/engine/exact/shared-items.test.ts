import { expect } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { after, writesTo } from '../../support/requests.ts';
import { documents, type Doc, type Scene } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind, type Code } from './kinds.ts';
import { expectResult, writeTogether } from './steps.ts';
import { additions } from './totals.ts';

/** Delivers the documents under the mix of all faults, and then lets whatever they delayed finish. */
async function writeRoughly({ sim }: Scene, docs: Record<string, Doc>): Promise<void> {
  await sim.faults('rough');
  await writeTogether(sim, docs);
  await sim.faults({});
  await sim.advance(2 * MINUTE);
}

const ROUGH_OPTIONS = { shards: 2, batchSize: 4, seed: 1 };

const transfer: Code = {
  script: `function OnUpdate(doc) {
    var from = dst[doc.from], to = dst[doc.to];
    dst[doc.from] = { balance: from.balance - doc.amount };
    dst[doc.to] = { balance: to.balance + doc.amount };
  }`,
  module: {
    async onUpdate({ from, to, amount }, _meta, { dst }) {
      const payer = await dst.get(from);
      const payee = await dst.get(to);
      await dst.put(from, { balance: payer.balance - amount });
      await dst.put(to, { balance: payee.balance + amount });
    },
  },
};

async function openAccounts({ sim }: Scene): Promise<void> {
  for (const id of ['ann', 'bob']) await sim.table('dst').put(id, { balance: 100 });
  await sim.deploy();
}

testEachKind([
  {
    name: 'transfers in both directions move every amount once, under all faults',
    options: ROUGH_OPTIONS,
    ...transfer,
    async run(scene) {
      await openAccounts(scene);
      const transfers = documents(16, (index) =>
        index % 2 === 0 ? { from: 'ann', to: 'bob', amount: 7 } : { from: 'bob', to: 'ann', amount: 2 },
      );
      await writeRoughly(scene, transfers);
      await expectResult(scene, { ann: { balance: 60 }, bob: { balance: 140 } });
    },
  },
  {
    name: 'both halves of a transfer are stored together',
    kinds: RUNTIMES,
    ...transfer,
    async run(scene) {
      await openAccounts(scene);
      let first: unknown;
      after(scene.sim, writesTo('dst'), async () => (first = await scene.dst()));
      await scene.write({ a: { from: 'ann', to: 'bob', amount: 7 } });
      expect(first).toEqual({ ann: { balance: 93 }, bob: { balance: 107 } });
    },
  },
  {
    name: 'invoices get a gapless sequence, and each order is told only its own number, under all faults',
    options: ROUGH_OPTIONS,
    script: `function OnUpdate(doc, meta) {
      var number = couchbase.increment(dst, { id: 'sequence' }).doc.count;
      aux[number] = { order: meta.id };
      curl('GET', api, { path: '/' + meta.id + '/' + number });
    }`,
    module: {
      async onUpdate(_doc, { id }, { dst, aux, api }) {
        const number = await dst.increment('sequence');
        await aux.put(String(number), { order: id });
        await api.get(`/${id}/${number}`);
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      const orders = additions(16);
      await writeRoughly(scene, orders);
      await expectResult(scene, { sequence: { count: 16 } });
      const invoices = Object.entries(await scene.sim.table<Doc>('aux').all());
      expect(invoices.map(([number]) => Number(number))).toEqual(Array.from({ length: 16 }, (_, i) => i + 1));
      expect(invoices.map(([, { order }]) => String(order)).toSorted()).toEqual(
        Object.keys(orders).toSorted(),
      );
      const told = invoices.map(([number, { order }]) => `/${order}/${number}`);
      expect(new Set(scene.api.paths)).toEqual(new Set(told));
    },
  },
  {
    name: 'additions to the items that a query finds are exact, under all faults',
    options: { ...ROUGH_OPTIONS, tables: { dst: { partitionKey: 'team', sortKey: 'name' } } },
    script: `function OnUpdate() {
      for (var row of couchbase.query(dst, { partition: 'red' })) {
        row.doc.n++;
        dst[row.meta.id] = row.doc;
      }
    }`,
    module: {
      async onUpdate(_doc, _meta, { dst }) {
        for await (const { meta, doc } of dst.query({ partition: 'red' }))
          await dst.put(meta.id, { n: doc.n + 1 });
      },
    },
    async run(scene) {
      const { sim, dst } = scene;
      for (const name of ['ann', 'bob']) await sim.table('dst').put(['red', name], { n: 0 });
      await sim.deploy();
      await writeRoughly(scene, additions(12));
      expect(await sim.failures()).toEqual([]);
      expect(Object.values(await dst())).toMatchObject([{ n: 12 }, { n: 12 }]);
    },
  },
  {
    name: 'of the calls that insert one item exactly one wins, under all faults',
    options: ROUGH_OPTIONS,
    script: `function OnUpdate(doc, meta) {
      var won = couchbase.insert(aux, { id: doc.prize }, { winner: meta.id }).success;
      couchbase.increment(dst, { id: won ? 'won' : 'lost' });
    }`,
    module: {
      async onUpdate({ prize }, { id }, { dst, aux }) {
        const won = await aux.insert(prize, { winner: id });
        await dst.increment(won ? 'won' : 'lost');
      },
    },
    async run(scene) {
      await scene.sim.deploy();
      const claims = documents(16, (index) => ({ prize: `p${index % 3}` }));
      await writeRoughly(scene, claims);
      await expectResult(scene, { won: { count: 3 }, lost: { count: 13 } });
    },
  },
  {
    name: 'mutateIn or update appends each id once, under all faults',
    options: ROUGH_OPTIONS,
    script: `function OnUpdate(doc, meta) {
      couchbase.mutateIn(dst, { id: 'list' }, [couchbase.MutateInSpec.arrayAppend('ids', meta.id)]);
    }`,
    module: {
      onUpdate: (_doc, { id }, { dst }) => dst.update('list', ({ ids }) => ({ ids: [...ids, id] })),
    },
    async run(scene) {
      const { sim, dst } = scene;
      await sim.table('dst').put('list', { ids: [] });
      await sim.deploy();
      const changes = additions(16);
      await writeRoughly(scene, changes);
      expect(await sim.failures()).toEqual([]);
      expect((await dst())['list'].ids.toSorted()).toEqual(Object.keys(changes).toSorted());
    },
  },
]);
