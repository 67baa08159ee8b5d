import { expect } from 'vitest';
import { after, before, refuse, send, writesTo } from '../../support/requests.ts';
import { documents, type Scene } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind, type Code, type ExactCase } from './kinds.ts';
import { crash, expectResult, fallBackAfterNextBatch, recordBatches, writeTogether } from './steps.ts';
import { additions } from './totals.ts';

function manyItems(count: number): ExactCase {
  return {
    name: `a call adds to ${count} items once each, with a crash between its commits`,
    script: `function OnUpdate(doc) {
      for (var i = 0; i < doc.count; i++) dst['k' + i] = { n: (dst['k' + i] || { n: 0 }).n + 1 };
    }`,
    module: {
      async onUpdate(doc, _meta, { dst }) {
        const add = async (id: string) => dst.put(id, { n: ((await dst.get(id))?.n ?? 0) + 1 });
        await Promise.all(Array.from({ length: doc.count }, (_, index) => add(`k${index}`)));
      },
    },
    async run(scene) {
      const { sim, dst } = scene;
      await sim.deploy();
      let storedAtCrash = 0;
      after(sim, writesTo('dst'), async (call) => {
        storedAtCrash = Object.keys(await dst()).length;
        crash(call);
      });
      await scene.write({ a: { count } });
      expect(storedAtCrash).toBeGreaterThan(0);
      expect(storedAtCrash).toBeLessThan(count);
      const counted = documents(count, () => ({ n: 1 }));
      await expectResult(scene, counted);
    },
  };
}

/** Counts in `dst`, after a write to `aux` that DynamoDB may refuse. */
const tagged: Code = {
  script: `function OnUpdate(doc, meta) { aux[meta.id] = doc; couchbase.increment(dst, { id: 'total' }); }`,
  module: {
    async onUpdate(doc, { id }, { dst, aux }) {
      await aux.put(id, doc);
      await dst.increment('total');
    },
  },
};

async function expectOnlyFourthToFail({ sim, dst }: Scene): Promise<void> {
  expect(await sim.failures()).toMatchObject([{ id: 'k3' }]);
  expect(Object.keys(await sim.table('aux').all())).toEqual(['k0', 'k1', 'k2', 'k4', 'k5', 'k6', 'k7']);
  expect(await dst()).toEqual({ total: { count: 7 } });
}

testEachKind([
  manyItems(150),
  { ...manyItems(250), kinds: RUNTIMES },
  {
    name: 'a CAS on the triggering item keeps an outside update, and is made once after a crash',
    script: `function OnUpdate(doc, meta) {
      for (;;) {
        var read = couchbase.get(src, { id: meta.id });
        read.doc.calls++;
        if (couchbase.replace(src, read.meta, read.doc).success) return;
      }
    }`,
    module: {
      onUpdate: (_doc, { id }, { source }) => source.update(id, (doc) => ({ ...doc, calls: doc.calls + 1 })),
    },
    async run({ sim, write }) {
      await sim.deploy();
      after(sim, writesTo('source'), crash);
      await write({ a: { calls: 0 } });
      expect(await sim.source.all()).toEqual({ a: { calls: 1 } });

      const Item = { _id: { S: 'b' }, calls: { N: '0' }, note: { S: 'outside' } };
      before(sim, writesTo('source'), () => send(sim, 'PutItem', { Item }));
      await write({ b: { calls: 0, note: 'first' } });
      expect(await sim.failures()).toEqual([]);
      expect(await sim.source.get('b')).toEqual({ calls: 2, note: 'outside' });
    },
  },
  ...['dst', 'source'].map((table): ExactCase => ({
    name: `a counter's number is written back once, with a crash after the write to ${table}`,
    script: `function OnUpdate(doc, meta) {
        doc.number = couchbase.increment(dst, { id: 'sequence' }).doc.count;
        src[meta.id] = doc;
      }`,
    module: {
      async onUpdate(doc, { id }, { source, dst }) {
        await source.put(id, { ...doc, number: await dst.increment('sequence') });
      },
    },
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      after(sim, writesTo(table), crash);
      await writeTogether(sim, additions(4));
      await expectResult(scene, { sequence: { count: 4 } });
      const numbers = Object.values(await sim.source.all()).map(({ number }) => Number(number));
      expect(numbers.toSorted((a, b) => a - b)).toEqual([1, 2, 3, 4]);
    },
  })),
  {
    name: 'a plain delete that is redelivered after a checkpoint fallback erases no later addition',
    kinds: RUNTIMES,
    script: `
      function OnUpdate(doc, meta) { couchbase.increment(dst, { id: meta.id }); }
      function OnDelete(meta) { delete dst[meta.id]; }`,
    module: {
      onUpdate: (_doc, { id }, { dst }) => dst.increment(id),
      onDelete: ({ id }, { dst }) => dst.delete(id),
    },
    async run(scene) {
      const { sim, write } = scene;
      await sim.deploy();
      const batches = recordBatches(sim);
      await write({ a: { v: 1 } });
      await sim.source.delete('a');
      await sim.settle();
      await write({ a: { v: 2 } });
      fallBackAfterNextBatch(sim);
      await write({ a: { v: 3 } });
      expect(batches()).toEqual([1, 1, 1, 1, 4]);
      await expectResult(scene, { a: { count: 2 } });
    },
  },
  {
    name: 'an item whose index key has the wrong type fails only its own call',
    kinds: ['module'],
    options: { tables: { aux: { indexes: { byTag: { partitionKey: 'tag' } } } } },
    ...tagged,
    async run(scene) {
      await scene.sim.deploy();
      const changes = documents(8, (index) => ({ tag: index === 3 ? 3 : 'text' }));
      await writeTogether(scene.sim, changes);
      await expectOnlyFourthToFail(scene);
    },
  },
  {
    name: 'an item that DynamoDB refuses without naming it fails only its own call',
    kinds: RUNTIMES,
    ...tagged,
    async run(scene) {
      await scene.sim.deploy();
      refuse(scene.sim, writesTo('aux', '"k3"'), 'ValidationException', Infinity);
      await writeTogether(scene.sim, additions(8));
      await expectOnlyFourthToFail(scene);
    },
  },
]);
