import { expect } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { after, stateRows, writesTo } from '../../support/requests.ts';
import { RUNTIMES, testEachKind, type Code } from './kinds.ts';
import { crash, expectResult, fallBackAfterNextBatch, recordBatches } from './steps.ts';

/** Each change starts a timer that fires as many times as its document says, ten minutes apart. */
const rearming: Code = {
  script: `
    function arm(id, left) { createTimer(Ring, new Date(Date.now() + 600000), id, { id: id, left: left }); }
    function OnUpdate(doc, meta) { if (doc.times) arm(meta.id, doc.times); }
    function Ring(context) {
      if (context.left > 1) arm(context.id, context.left - 1);
      couchbase.increment(dst, { id: 'rings' });
    }`,
  module: {
    async onUpdate({ times }, { id }, { createTimer, now }) {
      if (times) await createTimer('Ring', new Date(now() + 600_000), id, { id, left: times });
    },
    async Ring({ id, left }, { dst, createTimer, now }) {
      if (left > 1) await createTimer('Ring', new Date(now() + 600_000), id, { id, left: left - 1 });
      await dst.increment('rings');
    },
  },
};

testEachKind([
  {
    name: 'timers that re-arm themselves count each firing once, under all faults',
    kinds: ['module'],
    options: { seed: 1 },
    ...rearming,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      await sim.faults('rough');
      await scene.write({ a: { times: 2 }, b: { times: 2 } });
      await sim.advance(25 * MINUTE);
      await sim.faults({});
      await sim.advance(HOUR);
      await expectResult(scene, { rings: { count: 4 } });
      expect(await sim.timers()).toEqual([]);
    },
  },
  {
    name: 'a timer that re-arms itself counts each firing once, with a crash after a commit',
    ...rearming,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      after(sim, writesTo('dst'), crash);
      await scene.write({ a: { times: 2 } });
      await sim.advance(HOUR);
      await expectResult(scene, { rings: { count: 2 } });
      expect(await sim.timers()).toEqual([]);
    },
  },
  {
    name: 'a redelivered change does not bring back a timer that has fired',
    kinds: RUNTIMES,
    ...rearming,
    async run(scene) {
      const { sim, write } = scene;
      await sim.deploy();
      const batches = recordBatches(sim);
      await write({ a: { times: 1 } });
      await sim.advance(15 * MINUTE);
      await expectResult(scene, { rings: { count: 1 } });
      fallBackAfterNextBatch(sim);
      await write({ b: {} });
      expect(batches()).toEqual([1, 1, 2]);
      expect(await sim.timers()).toEqual([]);
      await sim.advance(15 * MINUTE);
      await expectResult(scene, { rings: { count: 1 } });
    },
  },
  {
    name: 'a callback that crashes after an early commit goes on with the number that it drew',
    kinds: RUNTIMES,
    script: `
      function OnUpdate(doc, meta) { createTimer(Ring, new Date(Date.now() + 600000), meta.id, {}); }
      function Ring() {
        var number = couchbase.increment(dst, { id: 'sequence' }).doc.count;
        curl('GET', api, { path: '/' + number });
        couchbase.increment(dst, { id: 'sent' });
      }`,
    module: {
      onUpdate: (_doc, { id }, { createTimer, now }) =>
        createTimer('Ring', new Date(now() + 600_000), id, {}),
      async Ring(_context, { dst, api }) {
        await api.get(`/${await dst.increment('sequence')}`);
        await dst.increment('sent');
      },
    },
    async run(scene) {
      const { sim, api } = scene;
      await sim.deploy();
      await scene.write({ a: {} });
      const receiptsOfChange = await stateRows(sim, 'receipt#');
      after(sim, writesTo('dst'), crash);
      await sim.advance(HOUR);
      await expectResult(scene, { sequence: { count: 1 }, sent: { count: 1 } });
      expect(api.paths).toEqual(['/1']);
      expect(await sim.timers()).toEqual([]);
      expect(await stateRows(sim, 'receipt#')).toEqual(receiptsOfChange);
    },
  },
]);
