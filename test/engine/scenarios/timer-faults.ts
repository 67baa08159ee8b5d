import { expect } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { deferred } from '../../../lib/core/deferred.ts';
import { HANG_UP } from '../../../lib/local/aws/server.ts';
import { after, refuse, writesTo } from '../../support/requests.ts';
import { documents, type Case, type Handlers } from './case.ts';
import { alarm } from './timers.ts';
import { unruly } from './unruly.ts';

const arm = `function OnUpdate(doc, meta) { createTimer(Ring, new Date(Date.now() + doc.in), meta.id, meta.id); }`;
const onUpdate: Handlers['onUpdate'] = (doc, { id }, { createTimer, now }) =>
  createTimer('Ring', new Date(now() + doc.in), id, id);

export const timerFaults: Case[] = [
  {
    name: 'a callback that throws, or is gone from the revision, is kept as a failure and can be replayed',
    script: (rev) =>
      rev === 2
        ? 'function OnUpdate() {}'
        : `${arm} function Ring(id) { if (rev === 1) throw new Error('not yet'); dst[id] = {}; }`,
    module: (rev) =>
      rev === 2
        ? { onUpdate() {} }
        : {
            onUpdate,
            Ring: (id, { dst }) => (rev === 1 ? Promise.reject(new Error('not yet')) : dst.put(id, {})),
          },
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      await write({ throws: { in: 0 }, orphan: { in: HOUR } });
      await upgrade(2);
      await sim.advance(2 * HOUR);
      expect(await sim.failures()).toMatchObject([
        { id: 'throws', handler: 'Ring', error: 'Error: not yet', context: 'throws' },
        { id: 'orphan', error: expect.stringContaining('Ring does not exist') },
      ]);
      await upgrade(3);
      await sim.replay();
      expect([await dst(), await sim.failures(), await sim.timers()]).toEqual([
        { throws: {}, orphan: {} },
        [],
        [],
      ]);
    },
  },
  {
    name: 'a callback that spins becomes a failure, and the others fire',
    options: { timeout: 1000 },
    ...unruly,
    async run({ sim, write, dst }) {
      await sim.deploy();
      await write({ a: { later: true }, b: { later: true, how: 'spin' }, c: { later: true } });
      await sim.advance(30 * MINUTE);
      expect(await sim.failures()).toMatchObject([{ id: 'b', handler: 'Ring' }]);
      expect([await dst(), await sim.timers()]).toEqual([{ a: {}, c: {} }, []]);
    },
  },
  {
    name: 'a slow callback holds up no other',
    script: `${arm} function Ring(id) { curl('GET', api, { path: '/' + id }); }`,
    module: { onUpdate, Ring: (id, { api }) => api.get(`/${id}`) },
    async run({ sim, api, write }) {
      await sim.deploy();
      const quick = deferred();
      api.answer = (path) => (path === '/slow' ? quick.promise : quick.resolve());
      await write({ slow: { in: MINUTE }, quick: { in: MINUTE + 300 } });
      await sim.advance(2 * MINUTE);
      expect([api.paths.toSorted(), await sim.failures()]).toEqual([['/quick', '/slow'], []]);
    },
  },
  {
    name: 'an endpoint that answers 500 is tried again by a timer',
    script: `${arm} function Ring(id) {
      var status = curl('GET', api, {}).status;
      log(status);
      if (status >= 500) createTimer(Ring, new Date(Date.now() + 30000), id, id);
    }`,
    module: {
      onUpdate,
      async Ring(id, { api, log, createTimer, now }) {
        const { status } = await api.get('');
        log(status);
        if (status >= 500) await createTimer('Ring', new Date(now() + 30_000), id, id);
      },
    },
    async run({ sim, api, write }) {
      await sim.deploy();
      api.answer = () => (api.paths.length === 1 ? 500 : 200);
      await write({ a: { in: 0 } });
      await sim.advance(5 * MINUTE);
      expect(await sim.logs()).toEqual(['500', '200']);
    },
  },
  {
    name: 'the sweep makes up for wake-ups that never arrive',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      await sim.advance(MINUTE);
      await sim.faults({ droppedWakeUps: 1 });
      await write({ near: { in: SECOND }, far: { in: 4 * MINUTE } });
      await sim.advance(6 * MINUTE);
      expect(await sim.logs()).toEqual([]);
      await sim.faults({});
      await sim.advance(5 * MINUTE + SECOND);
      expect((await sim.logs()).sort()).toEqual(['far', 'near']);
    },
  },
  {
    name: 'doubled wake-ups, a lagging index and a throttled Scheduler fire each timer once',
    options: { faults: { duplicateWakeUps: 1, indexLag: 3 * SECOND } },
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      refuse(sim, ({ action }) => action === 'CreateSchedule', 'ThrottlingException', 3);
      const docs = documents(12, (index) => ({ in: index * 25 * SECOND }));
      await write(docs);
      await sim.advance(6 * MINUTE);
      expect((await sim.logs()).sort()).toEqual(Object.keys(docs).sort());
    },
  },
  {
    name: 'a timer is not held up when the answer to its claim is lost',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      after(sim, writesTo(sim.fn.stateTable, ':lease'), () => Promise.reject(HANG_UP));
      await write({ a: { in: MINUTE } });
      await sim.advance(MINUTE + 5 * SECOND);
      expect(await sim.logs()).toEqual(['a']);
    },
  },
  {
    name: 'a timer whose worker dies after claiming it fires once its lease has run out',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      after(sim, writesTo(sim.fn.stateTable, ':lease'), ({ caller }) => caller!.kill());
      await write({ a: { in: MINUTE } });
      await sim.advance(4 * MINUTE);
      expect([await sim.logs(), await sim.timers()]).toEqual([['a'], []]);
    },
  },
  {
    name: 'a timer whose table is down waits for it, and delays no other',
    script: `${arm} function Ring(id) { (id === 'stuck' ? aux : dst)[id] = {}; }`,
    module: { onUpdate, Ring: (id, { aux, dst }) => (id === 'stuck' ? aux : dst).put(id, {}) },
    async run({ sim, write, dst }) {
      await sim.deploy();
      await sim.faults({ outages: ['aux'] });
      await write({ stuck: { in: 0 }, fine: { in: MINUTE } });
      await sim.advance(MINUTE + 5 * SECOND);
      expect(await dst()).toEqual({ fine: {} });
      await sim.faults({});
      await sim.advance(10 * MINUTE);
      expect([await sim.table('aux').all(), await sim.failures()]).toEqual([{ stuck: {} }, []]);
    },
  },
];
