// Several changes of one source item, and handlers that keep their state in that item.
import { expect } from 'vitest';
import type { Simulation } from '../../../lib/local/index.ts';
import { after, before, recordRequests, send, writesTo } from '../../support/requests.ts';
import type { Doc } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind, type Code } from './kinds.ts';
import { addFromOutside, crash, expectResult, isTransaction } from './steps.ts';

/** Makes the changes while the function is paused, so that they arrive as one batch. */
async function inOneBatch(sim: Simulation<Doc>, change: () => Promise<unknown>): Promise<void> {
  await sim.pause();
  await change();
  await sim.resume();
  await sim.settle();
}

const versions = Array.from({ length: 50 }, (_, index) => index);

const appendVersion: Code = {
  script: `function OnUpdate(doc) {
    log(doc.v);
    var seen = dst.seen || { versions: [] };
    seen.versions.push(doc.v);
    dst.seen = seen;
  }`,
  module: {
    async onUpdate({ v }, _meta, { dst, log }) {
      log(v);
      const seen = (await dst.get('seen')) ?? { versions: [] };
      await dst.put('seen', { ...seen, versions: [...seen.versions, v] });
    },
  },
};

async function writeVersions(sim: Simulation<Doc>): Promise<void> {
  for (const v of versions) await sim.source.put('a', { v });
}

function setFromOutside(sim: Simulation, field: string, value: string): Promise<unknown> {
  return send(sim, 'UpdateItem', {
    Key: { _id: { S: 'a' } },
    AttributeUpdates: { [field]: { Value: { S: value } } },
  });
}

testEachKind([
  {
    name: "an item's changes share their transactions",
    kinds: RUNTIMES,
    ...appendVersion,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      const requests = recordRequests(sim);
      await inOneBatch(sim, () => writeVersions(sim));
      await expectResult(scene, { seen: { versions } });
      expect(requests.filter(isTransaction).length).toBeLessThan(versions.length / 4);
    },
  },
  {
    name: "an item's changes stay in order when their commits are refused",
    ...appendVersion,
    async run(scene) {
      const { sim } = scene;
      await sim.table('dst').put('seen', { versions: [], outside: 0 });
      await sim.deploy();
      before(sim, isTransaction, () => addFromOutside(sim, 'seen', 'outside'), 3);
      await inOneBatch(sim, () => writeVersions(sim));
      await expectResult(scene, { seen: { versions, outside: 3 } });
      expect(await sim.logs()).toEqual(versions.map(String));
    },
  },
  {
    name: "a query finds what the item's previous change has written",
    options: { tables: { aux: { partitionKey: 'group', sortKey: 'v' } } },
    script: `function OnUpdate(doc) {
      log(Array.from(couchbase.query(aux, { partition: 'g' })).length);
      couchbase.insert(aux, { id: JSON.stringify(['g', 'v' + doc.v]) }, {});
    }`,
    module: {
      async onUpdate({ v }, _meta, { aux, log }) {
        const ids = [];
        for await (const { meta } of aux.query({ partition: 'g' })) ids.push(meta.id);
        log(ids.length);
        await aux.insert(['g', `v${v}`], {});
      },
    },
    async run({ sim }) {
      await sim.deploy();
      await inOneBatch(sim, async () => {
        for (const v of [1, 2, 3]) await sim.source.put('a', { v });
      });
      expect(await sim.logs()).toEqual(['0', '1', '2']);
    },
  },
  {
    name: 'a count that is read from the triggering item and written back counts every change once',
    script: `function OnUpdate(doc, meta) {
      var current = src[meta.id];
      current.changes = (current.changes || 0) + 1;
      src[meta.id] = current;
    }`,
    module: {
      async onUpdate(_doc, { id }, { source }) {
        const current = await source.get(id);
        await source.put(id, { ...current, changes: (current.changes ?? 0) + 1 });
      },
    },
    async run({ sim }) {
      await sim.deploy();
      after(sim, writesTo('source'), crash);
      await inOneBatch(sim, async () => {
        for (const status of ['placed', 'paid', 'shipped']) await setFromOutside(sim, 'status', status);
      });
      expect(await sim.source.all()).toEqual({ a: { status: 'shipped', changes: 3 } });
    },
  },
  {
    name: "a write after a read of the triggering item counts even if it returns to the record's value",
    script: `function OnUpdate(doc, meta) { var current = src[meta.id]; current.credits--; src[meta.id] = current; }`,
    module: {
      async onUpdate(_doc, { id }, { source }) {
        await source.put(id, { credits: (await source.get(id)).credits - 1 });
      },
    },
    async run({ sim }) {
      await sim.deploy();
      await inOneBatch(sim, async () => {
        for (const credits of [5, 6]) await sim.source.put('a', { credits });
      });
      expect(await sim.source.all()).toEqual({ a: { credits: 4 } });
    },
  },
  {
    name: 'a write-back of the old image yields to a newer write, even if the call has read that',
    script: `function OnUpdate(doc, meta) {
      if (doc.status === 'placed' && src[meta.id]) src[meta.id] = { ...doc, checked: true };
    }`,
    module: {
      async onUpdate(doc, { id }, { source }) {
        if (doc.status === 'placed' && (await source.get(id)))
          await source.put(id, { ...doc, checked: true });
      },
    },
    async run({ sim }) {
      await sim.deploy();
      await inOneBatch(sim, async () => {
        for (const status of ['placed', 'paid']) await setFromOutside(sim, 'status', status);
      });
      expect(await sim.source.all()).toEqual({ a: { status: 'paid' } });
    },
  },
]);
