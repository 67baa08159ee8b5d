import { onTestFinished } from 'vitest';
import { simulate, type SimulateOptions, type Simulation } from '../../lib/local/index.ts';

export const src = { table: 'source', access: 'rw' } as const;
export const dst = { table: 'dst', access: 'rw' } as const;

/** A simulation that closes when the test ends. */
export async function start(options: SimulateOptions): Promise<Simulation> {
  const sim = await simulate(options);
  onTestFinished(() => sim.close());
  return sim;
}

export async function deployed(options: SimulateOptions): Promise<Simulation> {
  const sim = await start(options);
  await sim.deploy();
  return sim;
}
