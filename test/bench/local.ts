// Figures of local mode, and of timers on the real clock.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { defineFunction, table } from 'tablewake';
import { simulate, type SimulateOptions } from 'tablewake/testing';
import { startDev } from '../cli/dev-process.ts';
import { median } from './arena.ts';

const TIMERS = 1000;
const ROUNDS = 9;

/** Nothing here makes the clock jump after the deploy, so it is the real one. */
export async function timerLateness() {
  await using sim = await simulate({
    script: `function OnUpdate(delay, meta) { const due = Date.now() + delay; createTimer(ring, new Date(due), meta.id, due); }
      function ring(due) { log(Date.now() - due); }`,
  });
  await sim.deploy();
  for (let index = 0; index < TIMERS; index++) {
    await sim.source.put(`timer-${index}`, 1000 + ((index * 7919) % 19_000));
    if (index % 10 === 0) await setTimeout(100);
  }
  for (let waited = 0; (await sim.logs()).length < TIMERS; waited++) {
    if (waited > 60) throw new Error('Some timers did not fire.');
    await setTimeout(1000);
  }
  const late = (await sim.logs()).map(Number).sort((a, b) => a - b);
  return { earliest: late[0]!, median: median(late), p99: late[TIMERS * 0.99]!, latest: late.at(-1)! };
}

/** From `simulate()` to the end of `deploy()`, in a process that has done it once before. */
export async function simulateAndDeploy() {
  async function time(options: SimulateOptions) {
    const times = [];
    for (let round = 0; round <= ROUNDS; round++) {
      const start = performance.now();
      await using sim = await simulate(options);
      await sim.deploy();
      times.push(performance.now() - start);
    }
    return { second: median([times[1]!]), median: median(times.slice(1)) };
  }
  return {
    script: await time({ script: 'function OnDeploy() { log("up"); }' }),
    definition: await time({
      definition: defineFunction({ source: table() }, { onDeploy: (_, { log }) => log('up') }),
    }),
  };
}

/** From writing the file until `dev` says that the gate has opened. */
export async function saveInDev() {
  async function time(file: string, revision: (version: number) => string) {
    const cwd = mkdtempSync(join(tmpdir(), 'tablewake-bench-'));
    try {
      writeFileSync(join(cwd, file), revision(0));
      await using dev = await startDev([file], { cwd, env: { TMPDIR: cwd } });
      const times = [];
      for (let version = 1; version <= ROUNDS; version++) {
        await setTimeout(300);
        const start = performance.now();
        writeFileSync(join(cwd, file), revision(version));
        await dev.next(/The function is deployed/);
        times.push(performance.now() - start);
      }
      return { median: median(times), slowest: median([Math.max(...times)]) };
    } finally {
      rmSync(cwd, { recursive: true, force: true });
    }
  }
  return {
    script: await time('saved.js', (version) => `function OnDeploy() { log(${version}); }`),
    module: await time(
      'saved.ts',
      (version) => `import { defineFunction, table } from 'tablewake';
        export default defineFunction({ source: table() }, { onDeploy: (_, { log }) => log(${version}) });`,
    ),
  };
}
