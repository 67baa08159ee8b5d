import { expect, test } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { deployed, dst, start } from '../../support/simulate.ts';

const script = `
  function OnUpdate(doc, meta) { log(meta.id); createTimer(copy, new Date(Date.now() + 5000), meta.id, meta.id); }
  function copy(id) { dst[id] = {}; }`;
const ids = Array.from({ length: 60 }, (_, index) => `k${index}`).sort();

test.each([1, 2, 3])('rough faults with the seed %d repeat calls, and lose nothing', async (seed) => {
  const sim = await deployed({ script, bindings: { dst }, batchSize: 4, faults: 'rough', seed });
  for (const id of ids) await sim.source.put(id, {});
  await sim.advance(15 * MINUTE);
  await sim.faults({});
  await sim.advance(15 * MINUTE);
  expect(Object.keys(await sim.table('dst').all()).sort()).toEqual(ids);
  expect((await sim.logs()).length).toBeGreaterThan(ids.length);
  expect(await sim.failures()).toEqual([]);
});

test('rough faults let a deploy pass that kills would fail', async () => {
  const busy = 'function OnDeploy() { for (let n = 0; n < 200; n++) dst[`k${n}`]; }';
  const sim = await start({ script: busy, bindings: { dst }, faults: 'rough' });
  await sim.deploy();
  expect(await sim.status()).toMatchObject({ state: 'deployed' });
  await sim.pause();
  await sim.faults({ kills: 0.1 });
  await expect(sim.resume()).rejects.toThrow("OnDeploy's Lambda failed");
});
