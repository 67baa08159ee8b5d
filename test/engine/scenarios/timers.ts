import { expect } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { recordRequests, schedules, stateRows } from '../../support/requests.ts';
import { documents, type Case, type Doc } from './case.ts';

/** A document arms a timer `in` milliseconds ahead, or cancels it. The callback logs its name and any earliness. */
export const alarm: Pick<Case, 'script' | 'module'> = {
  script: `
    function OnUpdate(doc, meta) {
      var reference = 'reference' in doc ? doc.reference : meta.id, due = Date.now() + doc.in;
      if (doc.cancel) return void (dst[meta.id] = { cancelled: cancelTimer(Ring, reference) });
      dst[meta.id] = { reference: createTimer(Ring, new Date(due), reference, { name: doc.name || meta.id, due: due }) };
    }
    function Ring(context) { log(context.name + (Date.now() < context.due ? ' early' : '')); }`,
  module: {
    async onUpdate(doc, { id }, { dst, createTimer, cancelTimer, now }) {
      const [reference, due] = ['reference' in doc ? doc.reference : id, now() + doc.in];
      if (doc.cancel) return dst.put(id, { cancelled: await cancelTimer('Ring', reference) });
      return dst.put(id, {
        reference: await createTimer('Ring', new Date(due), reference, { name: doc.name ?? id, due }),
      });
    },
    Ring: ({ name, due }, { log, now }) => log(name + (now() < due ? ' early' : '')),
  },
};

export const timers: Case[] = [
  {
    name: 'timers for the past, 5 s and a year ahead each fire once, and none early',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ past: { in: -HOUR }, seconds: { in: 5 * SECOND }, year: { in: 365 * 24 * HOUR } });
      await sim.advance(6 * SECOND);
      expect(await sim.logs()).toEqual(['past', 'seconds']);
      await sim.advance(365 * 24 * HOUR - 10 * MINUTE);
      expect(await sim.timers()).toMatchObject([
        { callback: 'Ring', reference: 'year', context: { name: 'year' } },
      ]);
      await sim.advance(10 * MINUTE);
      expect(await sim.logs()).toEqual(['past', 'seconds', 'year']);
    },
  },
  {
    name: 'creating again replaces, earlier or later, and cancelling says whether there was a timer',
    ...alarm,
    async run({ sim, write, dst }) {
      await sim.deploy();
      await write({ a: { in: MINUTE, name: 'a1' }, b: { in: HOUR, name: 'b1' }, c: { in: MINUTE } });
      await write({
        a: { in: HOUR, name: 'a2' },
        b: { in: MINUTE, name: 'b2' },
        c: { cancel: true },
        d: { cancel: true },
      });
      await sim.advance(2 * HOUR);
      expect(await sim.logs()).toEqual(['b2', 'a2']);
      expect(await dst()).toMatchObject({ c: { cancelled: true }, d: { cancelled: false } });
    },
  },
  {
    name: 'any text is a reference',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      const references = [
        '',
        ' ',
        'a/b#c:d',
        '😀\0\n',
        '__proto__',
        'x'.repeat(5000),
        `${'x'.repeat(5000)}y`,
      ];
      await write(documents(references.length, (index) => ({ in: HOUR, reference: references[index] })));
      expect((await sim.timers()).map(({ reference }) => reference).sort()).toEqual(references.toSorted());
      await sim.advance(HOUR + SECOND);
      expect(await sim.logs()).toHaveLength(references.length);
    },
  },
  {
    name: 'generated references differ between events, and stay the same when a record comes again',
    options: { faults: { redelivery: 0.7 }, batchSize: 1 },
    ...alarm,
    async run({ sim, write, dst }) {
      await sim.deploy();
      await write(documents(5, () => ({ in: HOUR, reference: null })));
      expect((await sim.metrics()).Handled).toBeGreaterThan(5);
      const given = Object.values(await dst()).map(({ reference }) => reference as string);
      expect((await sim.timers()).map(({ reference }) => reference).sort()).toEqual(given.sort());
    },
  },
  {
    name: '1,000 timers share their schedules; half cancelled and half fired, they leave nothing',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      await write(documents(1000, () => ({ in: HOUR })));
      expect(schedules(sim).length).toBeLessThanOrEqual(2);
      await write(documents(500, () => ({ cancel: true })));
      await sim.advance(HOUR + MINUTE);
      expect((await sim.logs()).sort()).toEqual(
        Object.keys(documents(1000, () => 0))
          .slice(500)
          .sort(),
      );
      expect([await stateRows(sim, 'timer'), schedules(sim)]).toEqual([[], []]);
    },
  },
  {
    name: 'cancelling 1,000 timers that do not exist takes at most 20 requests',
    stillClock: true,
    script: `function OnUpdate(doc, meta) { cancelTimer(Ring, meta.id); } function Ring() {}`,
    module: { onUpdate: (_doc, { id }, { cancelTimer }) => cancelTimer('Ring', id), Ring() {} },
    async run({ sim, write }) {
      await sim.deploy();
      await sim.advance(MINUTE);
      sim.fn.mapping!.enabled = false;
      await write(documents(1000, () => ({})));
      const requests = recordRequests(sim);
      sim.fn.mapping!.enabled = true;
      await sim.settle();
      expect(await sim.metrics()).toMatchObject({ Handled: 1000 });
      expect(requests.length).toBeLessThanOrEqual(20);
    },
  },
  {
    name: 'a timer made in OnDeploy fires, and its callback can arm its own reference again',
    script: `
      function OnDeploy() { createTimer(Ring, new Date(), 'tick', 1); }
      function Ring(n) { log(n); if (n < 6) createTimer(Ring, new Date(Date.now() + [0, 0, 1e3, 1e5, 2e5, 1e7][n]), 'tick', n + 1); }`,
    module: {
      onDeploy: (_action, { createTimer, now }) => createTimer('Ring', new Date(now()), 'tick', 1),
      async Ring(n, { log, createTimer, now }) {
        log(n);
        if (n < 6) await createTimer('Ring', new Date(now() + [0, 0, 1e3, 1e5, 2e5, 1e7][n]!), 'tick', n + 1);
      },
    },
    async run({ sim }) {
      await sim.deploy();
      await sim.advance(3 * HOUR);
      expect([await sim.logs(), await sim.timers()]).toEqual([['1', '2', '3', '4', '5', '6'], []]);
    },
  },
  {
    name: 'timers wait during a pause',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ near: { in: MINUTE }, far: { in: HOUR }, after: { in: 3 * HOUR } });
      await sim.pause();
      await sim.advance(2 * HOUR);
      expect(await sim.logs()).toEqual([]);
      await sim.resume();
      await sim.settle();
      expect((await sim.logs()).sort()).toEqual(['far', 'near']);
      await sim.advance(HOUR);
      expect((await sim.logs()).at(-1)).toBe('after');
    },
  },
  {
    name: 'timers go with undeploy, and their schedules with their minute',
    ...alarm,
    async run({ sim, write }) {
      await sim.deploy();
      await write({ near: { in: MINUTE }, far: { in: HOUR } });
      await sim.undeploy();
      expect(await stateRows(sim, 'timer')).toEqual([]);
      await sim.deploy();
      await sim.advance(HOUR);
      expect([await sim.logs(), schedules(sim)]).toEqual([[], []]);
    },
  },
  {
    name: 'a context of the largest size arrives whole',
    options: { timerContextSize: 350 * 1024 },
    script: `
      function OnUpdate() { createTimer(Ring, new Date(0), null, '"'.repeat(175 * 1024 - 1)); }
      function Ring(context) { log(context.length); }`,
    module: {
      onUpdate: (_doc, _meta, { createTimer }) =>
        createTimer('Ring', new Date(0), null, '"'.repeat(175 * 1024 - 1)),
      Ring: (context, { log }) => log(context.length),
    },
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: {} });
      expect(await sim.logs()).toEqual([String(175 * 1024 - 1)]);
    },
  },
  {
    name: 'bad arguments throw at the call, and are named',
    script: `
      function OnUpdate() {
        var now = new Date(), loop = {};
        loop.loop = loop;
        [[5, now, 'r'], [Ring, new Date(NaN), 'r'], [Ring, 5, 'r'], [Ring, now, {}], [Ring, now, 'r', 'x'.repeat(1024)], [Ring, now, 'r', loop]]
          .forEach(function (a) { try { createTimer(a[0], a[1], a[2], a[3]); } catch (e) { log(e.message); } });
      }
      function Ring() {}`,
    module: {
      async onUpdate(_doc, _meta, { createTimer, log }) {
        const [now, loop]: [Date, Doc] = [new Date(), {}];
        loop.loop = loop;
        const cases: Doc[][] = [
          [5, now, 'r'],
          ['Ring', new Date(NaN), 'r'],
          ['Ring', 5, 'r'],
          ['Ring', now, {}],
          ['Ring', now, 'r', 'x'.repeat(1024)],
          ['Ring', now, 'r', loop],
        ];
        for (const [name, date, reference, context] of cases)
          await createTimer(name, date, reference, context).catch((error: Error) => log(error.message));
      },
      Ring() {},
    },
    async run({ sim, write }) {
      await sim.deploy();
      await write({ a: {} });
      const named = [
        /callback|name/,
        /date/,
        /date/,
        /reference/,
        /context is too large/,
        /context must be JSON/,
      ];
      expect(await sim.logs()).toEqual(named.map((pattern) => expect.stringMatching(pattern)));
      expect(await sim.timers()).toEqual([]);
    },
  },
];
