import { simulate, type Simulation } from 'tablewake/testing';
import { expect, onTestFinished, test } from 'vitest';
import definition, { type Order } from './overdue.ts';

const MINUTE = 60_000;

async function deployed(): Promise<Simulation<Order>> {
  const sim = await simulate<Order>({
    definition,
    bindings: { overdue: { table: 'overdue', access: 'rw' }, graceMinutes: { constant: 30 } },
  });
  onTestFinished(() => sim.close());
  await sim.deploy();
  return sim;
}

test('an unpaid order is overdue after the grace period, even if it was edited', async () => {
  const sim = await deployed();
  await sim.source.put('o1', { customer: 'Ann', paid: false });
  await sim.advance(20 * MINUTE);
  await sim.source.put('o1', { customer: 'Anne', paid: false });
  expect(await sim.table('overdue').all()).toEqual({});
  await sim.advance(11 * MINUTE);
  expect(await sim.table('overdue').all()).toEqual({ o1: { customer: 'Anne', paid: false } });
});

test('paying or deleting an order clears it, early or late', async () => {
  const sim = await deployed();
  for (const id of ['early', 'late', 'deleted']) await sim.source.put(id, { customer: 'Bo', paid: false });
  await sim.source.put('early', { customer: 'Bo', paid: true });
  await sim.advance(31 * MINUTE);
  expect(Object.keys(await sim.table('overdue').all())).toEqual(['deleted', 'late']);
  await sim.source.put('late', { customer: 'Bo', paid: true });
  await sim.source.delete('deleted');
  await sim.settle();
  expect(await sim.table('overdue').all()).toEqual({});
});
