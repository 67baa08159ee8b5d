import { describe, test } from 'vitest';
import { catchUp } from './catch-up.ts';
import { data } from './data.ts';
import { delivery } from './delivery.ts';
import { eventIds } from './event-ids.ts';
import { failures } from './failures.ts';
import { lifecycle } from './lifecycle.ts';
import { ownWrites } from './own-writes.ts';
import { play } from './play.ts';
import { timerFaults } from './timer-faults.ts';
import { timers } from './timers.ts';

const table = { lifecycle, delivery, eventIds, failures, ownWrites, data, catchUp, timers, timerFaults };

describe.each(['script', 'module'] as const)('%s', (runtime) => {
  describe.each(Object.entries(table))('%s', (_topic, cases) => {
    test.each(cases.map((each) => [each.name, each] as const))('%s', (_name, each) => play(each, runtime));
  });
});
