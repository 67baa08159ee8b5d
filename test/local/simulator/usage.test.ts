import { expect, test } from 'vitest';
import { recordRequests, writesTo } from '../../support/requests.ts';
import { dst, start } from '../../support/simulate.ts';

test("usage counts the function's requests and units, and not the test's", async () => {
  const sim = await start({
    script: 'function OnUpdate(doc, meta) { dst[meta.id] = doc; }',
    bindings: { dst },
  });
  const requests = recordRequests(sim);
  await sim.table('dst').put('mine', {});
  await sim.table('dst').all();
  expect(await sim.usage()).toEqual({ requests: 0, readUnits: 0, writeUnits: 0 });

  await sim.deploy();
  const deployed = await sim.usage();
  const deployRequests = requests.length;
  expect(deployed.readUnits).toBeGreaterThan(0);
  expect(deployed.writeUnits).toBeGreaterThan(0);

  for (const id of ['a', 'b', 'c']) await sim.source.put(id, { text: 'x'.repeat(2500) });
  await sim.settle();
  const usage = await sim.usage();
  // Each row that the engine keeps in its state table here takes one unit.
  const stateWrites = requests.slice(deployRequests).filter(writesTo(sim.fn.stateTable));
  expect(usage.writeUnits - deployed.writeUnits).toBe(3 * 3 + stateWrites.length);
  expect(usage.requests).toBe(requests.filter(({ service }) => service === 'dynamodb').length);
});
