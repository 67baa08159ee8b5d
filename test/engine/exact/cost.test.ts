import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { recordRequests, stateRows } from '../../support/requests.ts';
import { documents } from '../scenarios/case.ts';
import { RUNTIMES, testEachKind, type Code, type ExactCase } from './kinds.ts';
import {
  addFromOutside,
  deployAndIdle,
  expectResult,
  isTransaction,
  recordBatches,
  writeTogether,
} from './steps.ts';
import { additions, casLoop, counter, getAndPut } from './totals.ts';

/** On demand, a read unit costs a fifth of a write unit. */
const READ_UNIT_PRICE = 0.2;

function tenTotals(form: string, code: Code): ExactCase {
  return {
    name: `1,000 changes into ten totals by ${form} take at most 30 requests and 400 write units' worth`,
    ...code,
    async run(scene) {
      const { sim } = scene;
      await deployAndIdle(sim);
      const batches = recordBatches(sim);
      const start = await sim.usage();
      const changes = documents(1000, (index) => ({ to: `k${index % 10}` }));
      await writeTogether(sim, changes);
      const end = await sim.usage();
      const totals = documents(10, () => ({ count: 100 }));
      await expectResult(scene, totals);
      expect(batches()).toEqual([1000]);
      const readUnits = end.readUnits - start.readUnits;
      const writeUnits = end.writeUnits - start.writeUnits;
      expect(end.requests - start.requests).toBeLessThanOrEqual(30);
      expect(writeUnits + readUnits * READ_UNIT_PRICE).toBeLessThanOrEqual(400);
    },
  };
}

/** Enough to give each of eight shards some. */
const CHANGES = 80;

function besideOutsideWriter(form: string, code: Code): ExactCase {
  return {
    name: `eight shards and a busy outside writer all add to one total by ${form}`,
    options: { shards: 8 },
    ...code,
    async run(scene) {
      const { sim } = scene;
      await sim.deploy();
      const batches = recordBatches(sim);
      let outside = 0;
      const finished = new AbortController();
      // The simulation cannot settle beside this loop, so the loop ends once the total shows every change.
      const writing = (async () => {
        while (!finished.signal.aborted) {
          await addFromOutside(sim, 'total', 'count');
          outside++;
          const total = await sim.table<{ count: number }>('dst').get('total');
          if ((total?.count ?? 0) - outside >= CHANGES) return;
          await setImmediate();
        }
      })();
      onTestFinished(() => finished.abort());
      await Promise.all([writeTogether(sim, additions(CHANGES)), writing]);
      expect(outside).toBeGreaterThan(8);
      expect(batches().length).toBeGreaterThanOrEqual(8);
      await expectResult(scene, { total: { count: CHANGES + outside } });
    },
  };
}

testEachKind([
  { ...tenTotals('get and put', getAndPut), kinds: RUNTIMES },
  { ...tenTotals('a counter', counter), kinds: RUNTIMES },
  tenTotals('a CAS loop', casLoop),
  besideOutsideWriter('get and put', getAndPut),
  { ...besideOutsideWriter('a counter', counter), kinds: ['module'] },
  { ...besideOutsideWriter('a CAS loop', casLoop), kinds: ['module with clients'] },
  {
    name: 'a stateless function looks for no receipt and makes no transaction',
    kinds: RUNTIMES,
    script: `
      function OnUpdate(doc, meta) {
        doc.rate = aux.rates.eur;
        src[meta.id] = doc;
        createTimer(Ring, new Date(Date.now() + 60000), meta.id, meta.id);
      }
      function Ring(id) { dst[id] = { rate: aux.rates.eur }; }`,
    module: {
      async onUpdate(doc, { id }, { source, aux, createTimer, now }) {
        const rates = await aux.get('rates');
        await source.put(id, { ...doc, rate: rates.eur });
        await createTimer('Ring', new Date(now() + 60_000), id, id);
      },
      async Ring(id, { dst, aux }) {
        const rates = await aux.get('rates');
        await dst.put(id, { rate: rates.eur });
      },
    },
    async run(scene) {
      const { sim } = scene;
      await sim.table('aux').put('rates', { eur: 2 });
      await sim.deploy();
      const requests = recordRequests(sim);
      await writeTogether(sim, { k0: {}, k1: {} });
      await sim.advance(3 * MINUTE);
      await expectResult(scene, { k0: { rate: 2 }, k1: { rate: 2 } });
      expect(await sim.source.all()).toEqual(await scene.dst());
      expect(requests.filter(isTransaction)).toEqual([]);
      expect(requests.filter(({ input }) => JSON.stringify(input).includes('receipt#'))).toEqual([]);
      expect(await stateRows(sim, 'receipt#')).toEqual([]);
    },
  },
]);
