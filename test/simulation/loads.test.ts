import { expect, test } from 'vitest';
import { withoutFlow } from '../support/clock.ts';
import { quietDay } from './costs.ts';
import { backfill, timerBurst, timerLateness } from './loads.ts';

test('a backfill of several pages under live writes ends with the destination equal to the source', async () => {
  const { equal, liveWrites } = await backfill(4500);
  expect(equal).toBe(true);
  expect(liveWrites).toBeGreaterThan(30);
});

test('a burst of timers shares one schedule, spreads over helpers and all fires', async () => {
  const result = await withoutFlow(() => timerBurst(4400));
  expect(result).toMatchObject({ fired: 4400, early: 0, left: 0, schedules: 1 });
  expect(result.helpers).toBeGreaterThan(1);
}, 180_000);

test('1,000 timers from a second to ten minutes ahead are never early, and at most a second late', async () => {
  const { fired, minMs, maxMs } = await withoutFlow(() => timerLateness(1000, 7));
  expect(fired).toBe(1000);
  expect(minMs).toBeGreaterThanOrEqual(0);
  expect(maxMs).toBeLessThanOrEqual(1000);
});

test('an idle function runs nothing but the sweep', async () => {
  const sweeps = 24 * 12;
  expect(await withoutFlow(() => quietDay(false))).toEqual({
    'control invocations': sweeps,
    GetItem: sweeps,
    Query: 8 * sweeps,
    'Lambda seconds': 0,
  });
});
