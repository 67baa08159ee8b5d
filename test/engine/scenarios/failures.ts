import { expect } from 'vitest';
import { MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { stateRows } from '../../support/requests.ts';
import { documents, type Case } from './case.ts';
import { unruly } from './unruly.ts';

/** Revision 1 throws on a bad document, and on every delete. */
const picky: Pick<Case, 'script' | 'module'> = {
  script: `
    function OnUpdate(doc, meta) {
      log(meta.id, doc.v);
      if (doc.bad && rev === 1) throw new TypeError('cannot take ' + meta.id);
      dst[meta.id] = doc;
    }
    function OnDelete(meta) { log(meta.id, 'gone'); if (rev === 1) throw new Error('no deletes'); delete dst[meta.id]; }`,
  module: {
    async onUpdate(doc, { id }, { log, dst, rev }) {
      log(id, doc.v);
      if (doc.bad && rev === 1) throw new TypeError(`cannot take ${id}`);
      await dst.put(id, doc);
    },
    async onDelete({ id }, { log, dst, rev }) {
      log(id, 'gone');
      if (rev === 1) throw new Error('no deletes');
      await dst.delete(id);
    },
  },
};

const THROWN = `[undefined, null, 'text', 42, { code: 7 }, Symbol('odd'), Object.create(null), 10n]`;

export const failures: Case[] = [
  {
    name: 'of ten records the fourth throws: nine apply, it is kept whole, and a replay applies it',
    ...picky,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      const docs = documents(10, (v) => ({ v, bad: v === 3 }));
      await write(docs);
      expect(await dst()).toEqual({ ...docs, k3: undefined });
      const failure = { id: 'k3', handler: 'OnUpdate', error: 'TypeError: cannot take k3', doc: docs['k3'] };
      expect(await sim.failures()).toMatchObject([
        { ...failure, stack: expect.stringMatching(/at .*onUpdate/i) },
      ]);
      await sim.replay();
      expect(await sim.failures()).toMatchObject([failure]);
      await upgrade(2);
      await sim.replay();
      expect([await dst(), await sim.failures()]).toEqual([docs, []]);
    },
  },
  {
    name: "a replay hands over the item's current state",
    ...picky,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      await write({ changed: { v: 1, bad: true }, deleted: { v: 1, bad: true }, back: { v: 1 } });
      await sim.source.delete('deleted');
      await sim.source.delete('back');
      await write({ changed: { v: 2 }, back: { v: 2 } });
      const earlier = (await sim.logs()).length;
      await upgrade(2);
      await sim.replay();
      expect((await sim.logs()).slice(earlier).sort()).toEqual([
        'back 2',
        'changed 2',
        'deleted gone',
        'deleted gone',
      ]);
      expect([await dst(), await sim.failures()]).toEqual([await sim.source.all(), []]);
    },
  },
  {
    name: 'a replay works through many pages, and failures outlive an undeploy',
    ...picky,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      const docs = documents(250, (v) => ({ v, bad: true }));
      await write(docs);
      await sim.undeploy();
      await upgrade(2);
      await sim.deploy();
      expect(await sim.failures()).toHaveLength(250);
      await sim.replay();
      expect([await dst(), await sim.failures()]).toEqual([docs, []]);
    },
  },
  {
    name: 'a failure keeps both images of a 400 KB item, and its replay leaves no row',
    ...picky,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      const [previous, doc] = [{ text: '"'.repeat(409_000) }, { text: 'é'.repeat(204_500), bad: true }];
      await write({ big: previous });
      await write({ big: doc });
      expect(await sim.failures()).toMatchObject([{ id: 'big', doc, previous }]);
      await upgrade(2);
      await sim.replay();
      expect([await dst(), await stateRows(sim, 'failure')]).toEqual([{ big: doc }, []]);
    },
  },
  {
    name: 'whatever is thrown becomes a failure',
    script: `function OnUpdate(doc) { throw ${THROWN}[doc.v]; }`,
    module: {
      onUpdate({ v }) {
        throw [undefined, null, 'text', 42, { code: 7 }, Symbol('odd'), Object.create(null), 10n][v];
      },
    },
    async run({ sim, write }) {
      await sim.deploy();
      await write(documents(8, (v) => ({ v })));
      const errors = (await sim.failures())
        .sort((a, b) => a.id.localeCompare(b.id))
        .map(({ error }) => error);
      expect(errors).toEqual(['undefined', 'null', 'text', '42', '{"code":7}', 'Symbol(odd)', '{}', '10']);
    },
  },
  {
    name: 'a call that throws is retried as often as the function says',
    options: { retries: 2 },
    ...picky,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: { v: 1, bad: true } });
      expect(await sim.logs()).toEqual(['a 1', 'a 1', 'a 1']);
      expect(await sim.failures()).toHaveLength(1);
    },
  },
  {
    name: 'a call too slow for all its retries to fit one invocation is kept, not delivered for ever',
    options: { retries: 2 },
    script: `function OnUpdate() { curl('GET', api, {}); throw new Error('slow and wrong'); }`,
    module: {
      onUpdate: (_doc, _meta, { api }) => api.get('').then(() => Promise.reject(new Error('slow and wrong'))),
    },
    async run({ sim, api, write }) {
      await sim.deploy();
      api.answer = () => sim.aws.timeline.jumpTo(sim.aws.timeline.now() + 30 * SECOND);
      await write({ a: {} });
      expect(await sim.failures()).toMatchObject([{ id: 'a', error: 'Error: slow and wrong' }]);
    },
  },
  {
    name: 'a call that waits past its timeout becomes a failure, and writes nothing later',
    options: { timeout: 400 },
    script: `function OnUpdate(doc, meta) { if (doc.waits) try { curl('GET', api, {}); } catch (e) {} dst[meta.id] = doc; }`,
    module: {
      async onUpdate(doc, { id }, { api, dst }) {
        if (doc.waits) await api.get('').catch(() => undefined);
        await dst.put(id, doc);
      },
    },
    async run({ sim, api, write, dst }) {
      await sim.deploy();
      api.answer = () => new Promise(() => undefined);
      await write({ a: { waits: true } });
      expect(await sim.failures()).toMatchObject([{ id: 'a', error: expect.stringContaining('timed out') }]);
      expect(await dst()).toEqual({});
    },
  },
  ...(['spin', 'hoard'] as const).map((how): Case => ({
    name: `a record that ${how === 'spin' ? 'spins' : 'exhausts memory'} becomes a failure, and the rest go on`,
    options: how === 'spin' ? { timeout: 1000 } : {},
    ...unruly,
    async run({ sim, write, dst }) {
      await sim.deploy();
      await sim.pause();
      await write({ a: {}, b: { how }, c: {} });
      await sim.advance(MINUTE);
      await sim.resume();
      await sim.settle();
      expect(await sim.failures()).toMatchObject([{ id: 'b', doc: { how } }]);
      expect(await dst()).toEqual({ a: {}, c: {} });
    },
  })),
];
