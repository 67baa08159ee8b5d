import { expect, test } from 'vitest';
import { runExactSeed } from './exact/run.ts';
import { runSeed } from './run.ts';

// Every tenth seed runs a script, and every 25th sends its requests over sockets.
test.each([1, 2, 3, 4, 5, 10, 25])('seed %i breaks no guarantee', async (seed) => {
  const { violations, story, calls } = await runSeed(seed);
  expect(
    violations,
    `${story.join('\n')}\nnpm run fuzz -- --first ${seed} --count 1 --repeat 20 --story`,
  ).toEqual([]);
  expect(calls).toBeGreaterThan(5);
});

// A module with clients of its own, two without, and a script. In 314 a dead worker's commit meets a checkpoint fallback.
test.each([1, 2, 4, 10, 314])('seed %i ends with every total exact', async (seed) => {
  const { violations, story, calls } = await runExactSeed(seed);
  expect(
    violations,
    `${story.join('\n')}\nnpm run fuzz -- --exact --first ${seed} --count 1 --repeat 20 --story`,
  ).toEqual([]);
  expect(calls).toBeGreaterThan(5);
});
