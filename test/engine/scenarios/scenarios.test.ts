import { describe, test } from 'vitest';
import { startApi } from '../../support/api.ts';
import { withoutFlow } from '../../support/clock.ts';
import { start } from '../../support/simulate.ts';
import { revision, type Scene } from './case.ts';
import { catchUp } from './catch-up.ts';
import { data } from './data.ts';
import { delivery } from './delivery.ts';
import { eventIds } from './event-ids.ts';
import { failures } from './failures.ts';
import { lifecycle } from './lifecycle.ts';
import { ownWrites } from './own-writes.ts';
import { timerFaults } from './timer-faults.ts';
import { timers } from './timers.ts';

const table = { lifecycle, delivery, eventIds, failures, ownWrites, data, catchUp, timers, timerFaults };

describe.each(['script', 'module'] as const)('%s', (runtime) => {
  describe.each(Object.entries(table))('%s', (_topic, cases) => {
    test.each(cases.map((each) => [each.name, each] as const))('%s', async (_name, each) => {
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
    });
  });
});
