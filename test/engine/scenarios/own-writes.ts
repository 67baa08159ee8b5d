import { expect } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { HANG_UP } from '../../../lib/local/aws/server.ts';
import { after, before, send, writesTo } from '../../support/requests.ts';
import type { Case } from './case.ts';

/** Counts in the item itself, or deletes it if it says so. */
const counting: Pick<Case, 'script' | 'module'> = {
  script: `
    function OnUpdate(doc, meta) { log(doc); if (doc.drop) delete src[meta.id]; else { doc.n++; src[meta.id] = doc; } }
    function OnDelete(meta) { log('gone'); }`,
  module: {
    async onUpdate(doc, { id }, { log, source }) {
      log(doc);
      await (doc.drop ? source.delete(id) : source.put(id, { ...doc, n: doc.n + 1 }));
    },
    onDelete: (_meta, { log }) => log('gone'),
  },
};

const Key = { _id: { S: 'a' } };

export const ownWrites: Case[] = [
  {
    name: 'a write-back makes one call, and an outside UpdateItem exactly one more',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: { n: 0 } });
      await send(sim, 'UpdateItem', { Key, AttributeUpdates: { n: { Value: { N: '10' } } } });
      await sim.settle();
      expect(await sim.logs()).toEqual(['{"n":0}', '{"n":10}']);
      expect(await sim.source.all()).toEqual({ a: { n: 11 } });
    },
  },
  {
    name: 'an outside writer that puts back or copies a marked item is heard',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: { n: 0 } });
      const { Item } = await send(sim, 'GetItem', { Key });
      await write({ a: { n: 5 } });
      await send(sim, 'PutItem', { Item });
      await sim.settle();
      await send(sim, 'PutItem', { Item: { ...(Item as object), _id: { S: 'copy' } } });
      await sim.settle();
      expect(await sim.logs()).toEqual(['{"n":0}', '{"n":5}', '{"n":1}', '{"n":1}']);
    },
  },
  {
    name: 'an own delete calls nothing, and an outside delete of a marked item does',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: { drop: true } });
      await write({ b: { n: 0 } });
      await sim.source.delete('b');
      await sim.settle();
      expect([await sim.logs(), await sim.source.all()]).toEqual([['{"drop":true}', '{"n":0}', 'gone'], {}]);
    },
  },
  {
    name: 'a write-back never overwrites a newer outside write',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      before(sim, writesTo('source'), () => sim.source.put('a', { n: 100 }));
      await write({ a: { n: 0 } });
      expect([await sim.logs(), await sim.source.all()]).toEqual([
        ['{"n":0}', '{"n":100}'],
        { a: { n: 101 } },
      ]);
      expect(await sim.metrics()).toMatchObject({ DroppedWrites: 1 });
    },
  },
  {
    name: 'a write-back never revives a deleted item',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      before(sim, writesTo('source'), () => sim.source.delete('a'));
      await write({ a: { n: 0 } });
      expect([await sim.logs(), await sim.source.all()]).toEqual([['{"n":0}', 'gone'], {}]);
    },
  },
  {
    name: 'an own delete spares an outside write that comes between its mark and itself',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      after(sim, writesTo('source'), () => sim.source.put('a', { n: 100 }));
      await write({ a: { drop: true } });
      expect(await sim.source.all()).toEqual({ a: { n: 101 } });
    },
  },
  {
    name: 'an own delete spares an outside update that comes while the answer to its mark is lost',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      const AttributeUpdates = { drop: { Value: { BOOL: false } }, n: { Value: { N: '100' } } };
      after(sim, writesTo('source'), () =>
        send(sim, 'UpdateItem', { Key, AttributeUpdates }).then(() => Promise.reject(HANG_UP)),
      );
      await write({ a: { drop: true } });
      expect(await sim.source.all()).toEqual({ a: { drop: false, n: 101 } });
    },
  },
  {
    name: 'a write-back counts once when its answer is lost, and when its record comes again',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      after(sim, writesTo('source'), () => Promise.reject(HANG_UP));
      await write({ a: { n: 0 } });
      after(sim, writesTo('source'), ({ caller }) => caller!.kill());
      await write({ b: { n: 10 } });
      expect(await sim.logs()).toEqual(['{"n":0}', '{"n":10}', '{"n":10}']);
      expect(await sim.source.all()).toEqual({ a: { n: 1 }, b: { n: 11 } });
    },
  },
  {
    name: 'a batch that comes again does not count twice in an item that it changed twice',
    ...counting,
    async run({ sim, write }) {
      await sim.deploy();
      await sim.pause();
      await write({ a: { n: 0 } });
      await write({ a: { n: 10 } });
      after(sim, writesTo('source', '"11"'), ({ caller }) => caller!.kill());
      await sim.resume();
      await sim.settle();
      expect(await sim.logs()).toEqual(['{"n":0}', '{"n":10}', '{"n":0}', '{"n":10}']);
      expect(await sim.source.all()).toEqual({ a: { n: 11 } });
    },
  },
  {
    name: 'a call runs again on the current item when another call of the function wrote it first',
    script: `function OnUpdate(doc, meta) {
      if (meta.id === 'b') return couchbase.increment(src, { id: 'a' });
      curl('GET', api, {});
      doc.seen = true;
      src.a = doc;
    }`,
    module: {
      async onUpdate(doc, { id }, { source, api }) {
        if (id === 'b') return source.increment('a');
        await api.get('');
        return source.put('a', { ...doc, seen: true });
      },
    },
    async run({ sim, api, write }) {
      await sim.deploy();
      await sim.pause();
      await write({ a: { count: 0 }, b: {} });
      const counted = new Promise((resolve) => after(sim, writesTo('source'), resolve));
      api.answer = () => counted;
      await sim.resume();
      await sim.settle();
      expect(await sim.source.get('a')).toEqual({ count: 1, seen: true });
      expect(api.paths).toHaveLength(2);
    },
  },
  {
    name: 'writes to the source from OnDeploy, timers and calls for other items trigger nothing',
    script: `
      function OnDeploy() { src.deploy = {}; createTimer(Ring, new Date(0), null); }
      function Ring() { src.timer = {}; delete src.deploy; }
      function OnUpdate(doc, meta) { log(meta.id); src[meta.id + '-child'] = {}; }
      function OnDelete(meta) { log('gone'); }`,
    module: {
      onDeploy: (_action, { source, createTimer }) =>
        Promise.all([source.put('deploy', {}), createTimer('Ring', new Date(0))]),
      Ring: (_context, { source }) => Promise.all([source.put('timer', {}), source.delete('deploy')]),
      onUpdate: (_doc, { id }, { log, source }) => (log(id), source.put(`${id}-child`, {})),
      onDelete: (_meta, { log }) => log('gone'),
    },
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: {} });
      await sim.advance(MINUTE);
      expect([await sim.logs(), await sim.source.all()]).toEqual([
        ['a'],
        { a: {}, 'a-child': {}, timer: {} },
      ]);
    },
  },
];
