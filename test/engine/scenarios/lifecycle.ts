import { expect } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import { after, before, writesTo } from '../../support/requests.ts';
import type { Case, Handlers } from './case.ts';
import { unruly } from './unruly.ts';

/** Even revisions fail their gate, after writing and changing timers. */
const gated: Pick<Case, 'script' | 'module'> = {
  script: `
    function OnDeploy(action) {
      log(rev, action.reason, action.delay);
      aux.rates = { rev: rev };
      createTimer(Ring, new Date(Date.now() + 3600000), 'refresh', { rev: rev });
      curl('GET', api, { path: '/' + rev });
      if (rev % 2) return;
      aux.extra = {};
      delete aux.kept;
      createTimer(Ring, new Date(0), 'extra', { rev: rev });
      throw new Error('no rates');
    }
    function OnUpdate(doc, meta) { dst[meta.id] = { rev: rev, rates: aux.rates.rev }; }
    function Ring(context) { dst.rang = context; }`,
  module: {
    async onDeploy({ reason, delay }, { log, aux, api, rev, createTimer, now }) {
      log(rev, reason, delay);
      await aux.put('rates', { rev });
      await createTimer('Ring', new Date(now() + HOUR), 'refresh', { rev });
      await api.get(`/${rev}`);
      if (rev % 2) return;
      await aux.put('extra', {});
      await aux.delete('kept');
      await createTimer('Ring', new Date(0), 'extra', { rev });
      throw new Error('no rates');
    },
    onUpdate: async (_doc, { id }, { dst, aux, rev }) =>
      dst.put(id, { rev, rates: (await aux.get('rates')).rev }),
    Ring: (context, { dst }) => dst.put('rang', context),
  },
};

export const lifecycle: Case[] = [
  {
    name: 'prices are cached before the first change, and refreshed on three successive days',
    script: `
      function OnDeploy() { Ring({ day: 0 }); }
      function Ring(context) {
        curl('GET', api, { path: '/prices' });
        aux.prices = context;
        createTimer(Ring, new Date(Date.now() + 86400000), 'daily', { day: context.day + 1 });
      }
      function OnUpdate(doc, meta) { dst[meta.id] = aux.prices; }`,
    module: () => {
      const Ring: Handlers['Ring'] = async ({ day }, context) => {
        await context.api.get('/prices');
        await context.aux.put('prices', { day });
        await context.createTimer('Ring', new Date(context.now() + 24 * HOUR), 'daily', { day: day + 1 });
      };
      return {
        Ring,
        onDeploy: (_action, context) => Ring({ day: 0 }, context),
        onUpdate: async (_doc, { id }, { dst, aux }) => dst.put(id, await aux.get('prices')),
      };
    },
    async run({ sim, api, write, dst }) {
      api.answer = () => sim.source.put('early', {});
      await sim.deploy();
      for (const day of [1, 2, 3]) {
        await sim.advance(24 * HOUR + MINUTE);
        await write({ [`day ${day}`]: {} });
      }
      expect(await dst()).toEqual({
        early: { day: 0 },
        'day 1': { day: 1 },
        'day 2': { day: 2 },
        'day 3': { day: 3 },
      });
      expect(api.paths).toHaveLength(4);
    },
  },
  {
    name: 'OnDeploy hears "deploy" with no delay, and "resume" with the length of the pause',
    ...gated,
    async run({ sim, upgrade }) {
      await sim.deploy();
      await sim.deploy();
      await sim.pause();
      const { pausedAt } = await sim.status();
      await sim.advance(5 * HOUR);
      await sim.resume();
      const paused = (await sim.now()).getTime() - pausedAt!.getTime();
      await upgrade(3);
      await sim.undeploy();
      await sim.deploy();
      const lines = (await sim.logs()).map((line) => line.split(' '));
      expect(lines.map(([rev, reason]) => `${rev} ${reason}`)).toEqual([
        '1 deploy',
        '1 resume',
        '3 resume',
        '3 deploy',
      ]);
      expect([lines[0]![2], lines[3]![2]]).toEqual(['0', '0']);
      expect(Number(lines[1]![2])).toBeGreaterThanOrEqual(5 * HOUR);
      expect(Number(lines[1]![2])).toBeLessThanOrEqual(paused);
    },
  },
  {
    name: 'writes during OnDeploy, a pause and an upgrade all arrive, after the gate',
    ...gated,
    async run({ sim, api, upgrade, write, dst }) {
      const duringOnDeploy: string[][] = [];
      api.answer = async () => {
        await sim.source.put(`gate ${api.paths.length}`, {});
        sim.fn.mapping?.poke();
        duringOnDeploy.push(Object.keys(await dst()));
      };
      await sim.deploy();
      await sim.settle();
      await sim.pause();
      await write({ paused: {} });
      await sim.resume();
      await sim.settle();
      await upgrade(3);
      await sim.settle();
      const [first, third] = [1, 3].map((rev) => ({ rev, rates: rev }));
      expect(await dst()).toEqual({ 'gate 1': first, paused: first, 'gate 2': first, 'gate 3': third });
      expect(duringOnDeploy).toEqual([[], ['gate 1'], ['gate 1', 'gate 2', 'paused']]);
    },
  },
  {
    name: 'a first OnDeploy that throws leaves the function undeployed, with nothing written or handled',
    ...gated,
    async run({ sim, api, upgrade, dst }) {
      await upgrade(2);
      api.answer = () => sim.source.put('a', {});
      await expect(sim.deploy()).rejects.toThrow('no rates');
      await sim.advance(2 * HOUR);
      expect(await sim.status()).toMatchObject({ state: 'undeployed' });
      expect([await dst(), await sim.table('aux').all(), await sim.timers()]).toEqual([{}, {}, []]);
    },
  },
  {
    name: 'a failed upgrade is undone, and the old revision runs on with its timers',
    ...gated,
    async run({ sim, upgrade, write, dst }) {
      await sim.table('aux').put('kept', { n: 1 });
      await sim.deploy();
      await expect(upgrade(2)).rejects.toThrow('no rates');
      await write({ a: {} });
      expect(await sim.table('aux').all()).toEqual({ kept: { n: 1 }, rates: { rev: 1 } });
      expect(await dst()).toEqual({ a: { rev: 1, rates: 1 } });
      await sim.advance(HOUR);
      expect((await dst()).rang).toEqual({ rev: 1 });
      expect(await sim.logs()).toHaveLength(2);
    },
  },
  {
    name: 'undoing spares what an outside writer has written since',
    ...gated,
    async run({ sim, api, upgrade }) {
      await sim.deploy();
      api.answer = () => sim.table('aux').put('rates', { rev: 'outside' });
      await expect(upgrade(2)).rejects.toThrow('no rates');
      expect(await sim.table('aux').all()).toEqual({ rates: { rev: 'outside' } });
    },
  },
  {
    name: 'an OnDeploy whose Lambda dies has failed: it is undone, and not run again',
    ...gated,
    async run({ sim, upgrade }) {
      await sim.deploy();
      after(sim, writesTo('aux'), ({ caller }) => caller!.kill());
      await expect(upgrade(3)).rejects.toThrow("OnDeploy's Lambda failed");
      expect(await sim.table('aux').all()).toEqual({ rates: { rev: 1 } });
      expect(await sim.logs()).toHaveLength(2);
    },
  },
  {
    name: 'a revision stored during a pause is gated by the resume, and a failure leaves it paused',
    ...gated,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      await sim.pause();
      await upgrade(2);
      await expect(sim.resume()).rejects.toThrow('no rates');
      await write({ a: {} });
      expect([(await sim.status()).state, await dst()]).toEqual(['paused', {}]);
      await upgrade(3);
      await sim.resume();
      await sim.settle();
      expect(await dst()).toEqual({ a: { rev: 3, rates: 3 } });
    },
  },
  {
    name: 'an alias that still points at the old code handles nothing',
    options: { faults: { aliasLag: MINUTE } },
    ...gated,
    async run({ sim, upgrade, write, dst }) {
      await sim.deploy();
      await upgrade(3);
      await write({ a: {} });
      await sim.advance(5 * MINUTE);
      expect(await dst()).toEqual({ a: { rev: 3, rates: 3 } });
    },
  },
  {
    name: 'a worker that thaws after the gate has closed writes nothing more',
    script: `function OnUpdate(doc, meta) { aux[meta.id] = doc; dst[meta.id] = { rev: rev }; }`,
    module: {
      onUpdate: (doc, { id }, { aux, dst, rev }) => aux.put(id, doc).then(() => dst.put(id, { rev })),
    },
    async run({ sim, write, dst }) {
      await sim.deploy();
      let pausing: Promise<void> | undefined;
      before(sim, writesTo('aux'), async () => {
        pausing = sim.pause();
        while ((await sim.status()).state !== 'paused')
          if (sim.aws.timeline.next('soon') < Infinity)
            sim.aws.timeline.jumpTo(sim.aws.timeline.next('soon'));
      });
      await write({ a: {} });
      await pausing;
      expect(await dst()).toEqual({});
      await sim.resume();
      await sim.settle();
      expect(await dst()).toEqual({ a: { rev: 1 } });
    },
  },
  {
    name: 'an OnDeploy that spins leaves the function undeployed, with nothing written or handled',
    options: { onDeployTimeout: 500, feedBoundary: 'everything' },
    ...unruly,
    async run({ sim, write, dst }) {
      await sim.table('aux').put('deploy', { how: 'spin' });
      await write({ a: {} });
      await expect(sim.deploy()).rejects.toThrow(/timed out/);
      await write({ b: {} });
      expect([(await sim.status()).state, await dst()]).toEqual(['undeployed', {}]);
      expect(await sim.table('aux').get('began')).toBeUndefined();
    },
  },
];
