import { expect } from 'vitest';
import { HOUR, MINUTE } from '../../../lib/core/clock.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import { after, before, refuse, stateRows, writesTo } from '../../support/requests.ts';
import { documents, type Case } from './case.ts';
import { mirror } from './delivery.ts';

const everything = { feedBoundary: 'everything' } as const;

/** Writes and deletes every `hours`, and gives the lines that `mirror` must log for them. */
async function keepWriting(sim: Simulation, rounds: number, hours: number): Promise<string[]> {
  const expected: string[] = [];
  for (let v = 0; v < rounds; v++) {
    for (const id of ['a', 'b', 'c']) {
      const deletes = v % 4 === id.charCodeAt(0) % 4 && v > 0;
      await (deletes ? sim.source.delete(id) : sim.source.put(id, { v }));
      expected.push(`${id} ${deletes ? 'gone' : v}`);
    }
    await sim.advance(hours * HOUR);
  }
  return expected;
}

const byItem = (lines: string[]): string[] => lines.toSorted((a, b) => a.charCodeAt(0) - b.charCodeAt(0));

export const catchUp: Case[] = [
  {
    name: 'a backfill sees 100 old items, and never the old value of one after its new',
    options: { ...everything, batchSize: 1 },
    ...mirror,
    async run({ sim, write, dst }) {
      await write(documents(100, () => ({ v: 0 })));
      const change = async (): Promise<void> => {
        for (const v of [1, 2, 3]) await sim.source.put('k7', { v });
        await sim.source.delete('k8');
      };
      before(sim, ({ action }) => action === 'Scan', change, 1);
      await sim.deploy();
      await sim.settle();
      const seen = (await sim.logs()).filter((line) => line.startsWith('k7 '));
      expect(seen).toEqual(seen.toSorted());
      expect(await dst()).toEqual(await sim.source.all());
      expect(Object.keys(await dst())).toHaveLength(99);
    },
  },
  {
    name: 'a backfill survives a killed worker, a stopped execution and a pause, and shows its progress',
    options: everything,
    ...mirror,
    async run({ sim, write, dst }) {
      const docs = documents(120, (v) => ({ v }));
      await write(docs);
      after(sim, writesTo('dst'), ({ caller }) => caller!.kill());
      let rounds = 0;
      sim.aws.states.hooks.add((state, moment, { executionArn }) => {
        if (state === 'Plan' && moment === 'before' && ++rounds === 2) sim.aws.states.stop(executionArn);
      });
      await sim.deploy();
      await sim.settle();
      const { backfill } = await sim.status();
      expect(backfill).toMatchObject({ segments: 4, segmentsDone: 3 });
      expect(backfill!.items).toBeGreaterThan(60);
      await sim.pause();
      await sim.resume();
      await sim.settle();
      expect([await dst(), (await sim.status()).backfill]).toEqual([docs, undefined]);
      expect((await sim.logs()).length).toBeLessThanOrEqual(240 - backfill!.items);
    },
  },
  {
    name: 'a backfill does not chase the items that the function creates',
    options: everything,
    script: `function OnUpdate(doc, meta) { src[meta.id + '+'] = doc; }`,
    module: { onUpdate: (doc, { id }, { source }) => source.put(`${id}+`, doc) },
    async run({ sim, write }) {
      await write(documents(30, () => ({})));
      // The last segment is read after the others have written.
      const written = new Promise((resolve) => after(sim, writesTo('source'), resolve));
      before(
        sim,
        ({ input }) => input['Segment'] === 3,
        () => written,
      );
      await sim.deploy();
      await sim.settle();
      expect(Object.keys(await sim.source.all())).toHaveLength(60);
    },
  },
  {
    name: 'changes that collapsed do not come singly when their batch is delivered again',
    options: everything,
    script: `function OnUpdate(doc, meta) { log(meta.id, doc.v); if (meta.id === 'b') aux.b = doc; }`,
    module: { onUpdate: (doc, { id }, { log, aux }) => (log(id, doc.v), id === 'b' && aux.put(id, doc)) },
    async run({ sim }) {
      await sim.deploy();
      sim.fn.mapping!.enabled = false;
      for (const id of ['a', 'b']) await sim.source.put(id, { v: 1 });
      await sim.advance(MINUTE);
      for (const v of [2, 3]) await sim.source.put('a', { v });
      refuse(sim, writesTo('aux'), 'ThrottlingException', 8);
      sim.fn.mapping!.enabled = true;
      await sim.settle();
      expect((await sim.logs()).filter((line) => line.startsWith('a '))).toEqual(['a 1', 'a 3', 'a 3']);
    },
  },
  {
    name: 'once a backfill has caught up, every change is delivered by itself again',
    options: everything,
    ...mirror,
    async run({ sim, write }) {
      await write({ a: { v: 0 } });
      await sim.deploy();
      await sim.settle();
      for (const v of [1, 2, 3]) await sim.source.put('a', { v });
      await sim.settle();
      expect(await sim.logs()).toEqual(['a 0', 'a 1', 'a 2', 'a 3']);
    },
  },
  {
    name: 'after a pause of 72 hours, every write and delete is handled once, in order for each item',
    options: { shards: 2, batchSize: 4 },
    ...mirror,
    async run({ sim, dst }) {
      await sim.deploy();
      await sim.pause();
      const expected = await keepWriting(sim, 24, 3);
      expect([await sim.logs(), (await sim.status()).parked]).toEqual([[], true]);
      await sim.resume();
      await sim.advance(10 * MINUTE);
      expect(byItem(await sim.logs())).toEqual(byItem(expected));
      expect(await dst()).toEqual(await sim.source.all());
      expect([sim.fn.mapping!.trimmed, (await sim.status()).parked, await stateRows(sim, 'parked')]).toEqual([
        0,
        false,
        [],
      ]);
    },
  },
  {
    name: 'a function that can work takes a record of 21 hours straight from the stream',
    ...mirror,
    async run({ sim, write }) {
      await sim.deploy();
      sim.fn.mapping!.enabled = false;
      await write({ a: { v: 1 } });
      await sim.advance(21 * HOUR);
      sim.fn.mapping!.enabled = true;
      await sim.settle();
      expect([await sim.logs(), (await sim.metrics()).Parked]).toEqual([['a 1'], undefined]);
    },
  },
  ...(['from_now', 'everything'] as const).map((feedBoundary): Case => ({
    name: `a bound table that is down for 25 hours ${feedBoundary === 'from_now' ? 'of the stream' : 'of a backfill'} loses nothing`,
    options: { feedBoundary },
    ...mirror,
    async run({ sim, write, dst }) {
      await write(feedBoundary === 'everything' ? { old: { v: 0 }, doomed: { v: 0 } } : {});
      await sim.table('dst').put('doomed', { v: 0 });
      await sim.deploy();
      await sim.faults({ outages: ['dst'] });
      await sim.source.put('doomed', { v: 1 });
      await sim.source.delete('doomed');
      // Sweeps every five minutes for a day would only repeat themselves, so time passes in leaps.
      const { timeline } = sim.aws;
      for (let hour = 0; hour < 25; hour += hour < 20 ? 10 : 1) {
        await sim.source.put(`k${hour}`, { v: hour });
        await timeline.untilQuiet();
        timeline.jumpTo(timeline.now() + (hour < 20 ? 10 : 1) * HOUR);
        await (hour === 0 || hour === 21 ? sim.settle() : timeline.untilQuiet());
      }
      expect([await dst(), (await sim.status()).parked]).toEqual([{ doomed: { v: 0 } }, true]);
      await sim.faults({});
      await sim.advance(10 * MINUTE);
      expect(await dst()).toEqual(await sim.source.all());
      expect([sim.fn.mapping!.trimmed, await sim.failures()]).toEqual([0, []]);
    },
  })),
];
