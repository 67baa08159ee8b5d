import { expect } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { deferred } from '../../../lib/core/deferred.ts';
import { after, before, recordRequests, recordWrites, refuse, writesTo } from '../../support/requests.ts';
import { documents, type Case } from './case.ts';

/** Logs each change and copies it to `dst`. */
export const mirror: Pick<Case, 'script' | 'module'> = {
  script: `
    function OnUpdate(doc, meta) { log(meta.id, doc.v); dst[meta.id] = doc; }
    function OnDelete(meta) { log(meta.id, 'gone'); delete dst[meta.id]; }`,
  module: {
    onUpdate: (doc, { id }, { log, dst }) => (log(id, doc.v), dst.put(id, doc)),
    onDelete: ({ id }, { log, dst }) => (log(id, 'gone'), dst.delete(id)),
  },
};

const calling: Pick<Case, 'script' | 'module'> = {
  script: `function OnUpdate(doc, meta) { aux[meta.id] = doc; curl('GET', api, { path: '/' + meta.id + doc.v }); }`,
  module: {
    onUpdate: (doc, { id }, { aux, api }) => Promise.all([aux.put(id, doc), api.get(`/${id}${doc.v}`)]),
  },
};

export const delivery: Case[] = [
  {
    name: 'from_now skips what came before the deploy, and misses nothing once the operation has begun',
    ...mirror,
    async run({ sim, write }) {
      await write({ old: { v: 1 } });
      sim.aws.states.hooks.add((state, moment) => moment === 'before' && sim.source.put(state, { v: 1 }));
      await sim.deploy();
      await sim.settle();
      expect((await sim.logs()).sort()).toEqual(['Clean 1', 'Commit 1', 'Drain 1', 'Lock 1', 'OnDeploy 1']);
    },
  },
  {
    name: 'changes made while undeployed are not delivered by a later deploy',
    ...mirror,
    async run({ sim, write }) {
      await sim.deploy();
      await sim.undeploy();
      await write({ a: { v: 1 } });
      await sim.deploy();
      await write({ b: { v: 1 } });
      expect(await sim.logs()).toEqual(['b 1']);
    },
  },
  {
    name: 'items are handled side by side, and the changes of one item one at a time',
    ...calling,
    async run({ sim, api }) {
      await sim.deploy();
      await sim.pause();
      for (const v of [1, 2]) for (const id of ['a', 'b']) await sim.source.put(id, { v });
      const bDone = deferred();
      // Only the second call for b lets the first call for a end.
      api.answer = (path) => (path === '/a1' ? bDone.promise : path === '/b2' && bDone.resolve());
      await sim.resume();
      await sim.settle();
      expect(api.paths.toSorted()).toEqual(['/a1', '/a2', '/b1', '/b2']);
      expect(api.paths.at(-1)).toBe('/a2');
    },
  },
  {
    name: 'a write is stored before the HTTP call that follows it',
    ...calling,
    async run({ sim, api, write }) {
      await sim.deploy();
      refuse(sim, writesTo('aux'), 'ThrottlingException', 4);
      let seen: unknown;
      api.answer = async () => void (seen = await sim.table('aux').get('a'));
      await write({ a: { v: 1 } });
      expect(seen).toEqual({ v: 1 });
    },
  },
  {
    name: 'an item is not deleted until its copy is stored',
    script: `function OnUpdate(doc, meta) { dst[meta.id] = doc; delete src[meta.id]; }`,
    module: {
      onUpdate: (doc, { id }, { dst, source }) => Promise.all([dst.put(id, doc), source.delete(id)]),
    },
    async run({ sim, write, dst }) {
      await sim.deploy();
      await sim.faults({ outages: ['dst'] });
      await write({ a: { v: 1 } });
      expect(await sim.source.all()).toEqual({ a: { v: 1 } });
      await sim.faults({});
      await sim.settle();
      expect([await sim.source.all(), await dst()]).toEqual([{}, { a: { v: 1 } }]);
    },
  },
  {
    name: 'three changes of one item land in order when the second is throttled',
    ...mirror,
    async run({ sim }) {
      await sim.deploy();
      const landed = recordWrites(sim, 'dst');
      refuse(sim, writesTo('dst', 'a2'), 'ProvisionedThroughputExceededException');
      for (const v of ['a1', 'a2', 'a3']) await sim.source.put('a', { v });
      await sim.settle();
      expect(landed.map((item) => item!['v']!.S)).toEqual(['a1', 'a2', 'a3']);
      expect(await sim.logs()).toEqual(['a a1', 'a a2', 'a a3']);
    },
  },
  {
    name: 'a batch comes again from its first unfinished record, and not before',
    ...mirror,
    async run({ sim }) {
      await sim.deploy();
      await sim.pause();
      for (const v of ['a1', 'a2', 'a3']) await sim.source.put('a', { v });
      refuse(sim, writesTo('dst', 'a2'), 'AccessDeniedException', 8);
      await sim.resume();
      await sim.settle();
      expect(await sim.logs()).toEqual(['a a1', 'a a2', 'a a2', 'a a3']);
      expect(await sim.failures()).toEqual([]);
    },
  },
  {
    name: "no call starts near Lambda's deadline, and the rest of the batch follows without a repeat",
    ...mirror,
    async run({ sim }) {
      await sim.deploy();
      await sim.pause();
      for (const v of [1, 2, 3]) await sim.source.put('a', { v });
      const { timeline } = sim.aws;
      after(sim, writesTo('dst'), () => timeline.jumpTo(timeline.now() + 58 * SECOND));
      await sim.resume();
      await sim.settle();
      expect(await sim.logs()).toEqual(['a 1', 'a 2', 'a 3']);
      expect(sim.recording.reports).toContainEqual(
        expect.objectContaining({ fields: { cause: "Lambda's deadline is near." } }),
      );
    },
  },
  {
    name: 'a record whose worker is killed before its write is delivered again',
    ...mirror,
    async run({ sim, write, dst }) {
      await sim.deploy();
      before(sim, writesTo('dst'), ({ caller }) => {
        caller!.kill();
        throw new Error('The request never arrives.');
      });
      await write({ a: { v: 1 } });
      expect([await sim.logs(), await dst()]).toEqual([['a 1', 'a 1'], { a: { v: 1 } }]);
    },
  },
  {
    name: "a fault of AWS never reaches a handler's catch",
    script: `function OnUpdate(doc, meta) { try { dst[meta.id] = aux.rate; } catch (e) { dst.caught = {}; } }`,
    module: {
      async onUpdate(_doc, { id }, { dst, aux }) {
        await aux.get('rate').then(
          (rate) => dst.put(id, rate),
          () => dst.put('caught', {}),
        );
      },
    },
    async run({ sim, write, dst }) {
      await sim.table('aux').put('rate', { n: 2 });
      await sim.deploy();
      await sim.faults({ outages: ['aux'] });
      await write({ a: {} });
      expect([await dst(), await sim.failures()]).toEqual([{}, []]);
      await sim.faults({});
      await sim.settle();
      expect(await dst()).toEqual({ a: { n: 2 } });
    },
  },
  {
    name: 'a hostile AWS loses nothing',
    options: { shards: 3, batchSize: 7 },
    ...mirror,
    async run({ sim, dst }) {
      await sim.deploy();
      const faults = {
        throttling: 0.1,
        unprocessed: 0.5,
        lostResponses: 0.05,
        redelivery: 0.2,
        splits: 0.05,
      };
      await sim.faults(faults);
      for (let v = 0; v < 90; v++)
        await (v % 7 === 0 ? sim.source.delete(`k${v % 20}`) : sim.source.put(`k${v % 20}`, { v }));
      await sim.advance(10 * MINUTE);
      expect(sim.aws.chance.faultCount).toBeGreaterThan(5);
      expect(await dst()).toEqual(await sim.source.all());
      expect(await sim.failures()).toEqual([]);
    },
  },
  {
    name: 'a batch shares its reads and commits its writes in groups',
    stillClock: true,
    script: `function OnUpdate(doc, meta) { dst[meta.id] = aux[doc.rate]; }`,
    module: { onUpdate: async (doc, { id }, { dst, aux }) => dst.put(id, await aux.get(doc.rate)) },
    async run({ sim, write, dst }) {
      await sim.table('aux').put('rate', { n: 2 });
      await sim.deploy();
      await sim.pause();
      await write(documents(200, () => ({ rate: 'rate' })));
      const requests = recordRequests(sim);
      await sim.resume();
      await sim.settle();
      expect(await dst()).toEqual(documents(200, () => ({ n: 2 })));
      expect(requests.filter(writesTo('dst'))).toHaveLength(8);
    },
  },
];
