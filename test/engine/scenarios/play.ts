import { startApi } from '../../support/api.ts';
import { withoutFlow } from '../../support/clock.ts';
import { start } from '../../support/simulate.ts';
import { revision, type Case, type Runtime, type Scene } from './case.ts';

/** Runs a case on one runtime, in a simulation that closes when the test ends. */
export async function play(each: Case, runtime: Runtime): Promise<void> {
  const api = await startApi();
  const sim = await start({ retries: 0, ...each.options, ...revision(each, runtime, 1, api) });
  const scene: Scene = {
    sim,
    runtime,
    api,
    upgrade: (rev) => sim.update(revision(each, runtime, rev, api)),
    dst: () => sim.table('dst').all(),
    async write(docs) {
      for (const [id, doc] of Object.entries(docs)) await sim.source.put(id, doc);
      await sim.settle();
    },
  };
  await (each.stillClock ? withoutFlow(() => each.run(scene)) : each.run(scene));
}
