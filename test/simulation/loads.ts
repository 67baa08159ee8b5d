import { MINUTE, SECOND } from '../../lib/core/clock.ts';
import { defineFunction, table, timer, writableTable } from '../../lib/index.ts';
import { simulate, type SimulateOptions, type Simulation } from '../../lib/local/index.ts';
import { Dice } from './dice.ts';
import { takeShortcut } from './shortcut.ts';

/** Runs `job` on a simulation whose DynamoDB requests skip the socket. */
export async function onShortcut<T>(
  options: SimulateOptions,
  job: (sim: Simulation) => Promise<T>,
): Promise<T> {
  const sim = await simulate(options);
  const restore = takeShortcut(sim.aws, new Dice('loads'));
  return job(sim).finally(() => sim.close().then(restore));
}

/** Writes `count` items with one number `v` each. */
export async function fill(
  sim: Simulation,
  name: string,
  count: number,
  v: (index: number) => number,
): Promise<void> {
  for (let first = 0; first < count; first += 25) {
    const requests = Array.from({ length: Math.min(25, count - first) }, (_, offset) => ({
      PutRequest: { Item: { _id: { S: `k${first + offset}` }, v: { N: String(v(first + offset)) } } },
    }));
    await sim.aws.dynamodb.handle('BatchWriteItem', { RequestItems: { [name]: requests } });
  }
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** The JavaScript heap, so without the buffers in which the local tables lie. Zero without `--expose-gc`. */
function liveMb(): number {
  if (!globalThis.gc) return 0;
  globalThis.gc();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

/** Mirrors a table while one item in a hundred is changed or deleted. */
export function backfill(items: number) {
  const definition = defineFunction(
    { source: table(), bindings: { dst: writableTable() } },
    { onUpdate: (doc, { id }, { dst }) => dst.put(id, doc), onDelete: ({ id }, { dst }) => dst.delete(id) },
  );
  return onShortcut(
    { definition, bindings: { dst: { table: 'dst' } }, feedBoundary: 'everything' },
    async (sim) => {
      await fill(sim, 'source', items, () => 1);
      // The tables are in this process. With stale copies in place they do not grow, so what grows is the workers.
      await fill(sim, 'dst', items, () => 0);
      const dice = new Dice('live writes');
      const [baseline, sampleEvery] = [liveMb(), Math.ceil(items / 25 / 9)];
      const workerMb: number[] = [];
      let [batches, liveWrites, sampling] = [0, 0, 0];
      sim.aws.interceptors.add(async ({ action, caller }, proceed) => {
        if (action !== 'BatchWriteItem' || !caller?.lambda.includes('catchUp')) return proceed();
        if (++batches % sampleEvery === sampleEvery >> 1) {
          const before = cpuSeconds();
          workerMb.push(liveMb() - baseline);
          sampling += cpuSeconds() - before;
        }
        if (batches % 4 === 0) {
          const id = `k${dice.below(items)}`;
          await (++liveWrites % 5 === 0 ? sim.source.delete(id) : sim.source.put(id, { v: 1 + liveWrites }));
        }
        return proceed();
      });
      const began = cpuSeconds();
      await sim.deploy();
      await sim.settle();
      const cpu = cpuSeconds() - began - sampling;
      const equal = JSON.stringify(await sim.table('dst').all()) === JSON.stringify(await sim.source.all());
      return { items, liveWrites, equal, cpuSeconds: cpu, workerMb };
    },
  );
}

/** Each item's `v` is when its timer is due. Gives the options, and how late each firing was. */
export function alarmClock(): { options: SimulateOptions; lateness: Map<string, number> } {
  const lateness = new Map<string, number>();
  const definition = defineFunction(
    { source: table<{ v: number }>(), timers: { ring: timer<{ id: string; due: number }>() } },
    {
      onUpdate: ({ v: due }, { id }, { createTimer }) => createTimer('ring', new Date(due), id, { id, due }),
      ring: ({ id, due }, { now }) => lateness.set(id, now() - due),
    },
  );
  return { options: { definition }, lateness };
}

/** Timers that are all due in one minute, a day ahead. */
export function timerBurst(timers: number) {
  const { options, lateness } = alarmClock();
  return onShortcut(options, async (sim) => {
    await sim.deploy();
    const minute = Math.ceil(sim.aws.timeline.now() / MINUTE + 24 * 60) * MINUTE;
    let [schedules, helpers] = [0, 0];
    sim.aws.interceptors.add(({ action, input }, proceed) => {
      if (action === 'InvokeFunction' && 'help' in (input['Payload'] as object)) helpers++;
      return action === 'CreateSchedule' ? proceed().then(() => schedules++) : proceed();
    });
    const began = cpuSeconds();
    // Half are spread over the minute, and half fall on one instant of it.
    await fill(
      sim,
      'source',
      timers,
      (index) => minute + (index % 2 ? Math.floor((index / timers) * MINUTE) : 0),
    );
    await sim.settle();
    const created = cpuSeconds();
    await sim.advance(minute - sim.aws.timeline.now() + 2 * MINUTE);
    const [createCpuSeconds, fireCpuSeconds] = [created - began, cpuSeconds() - created];
    const early = [...lateness.values()].filter((late) => late < 0).length;
    const left = (await sim.timers()).length;
    return {
      timers,
      fired: lateness.size,
      early,
      left,
      schedules,
      helpers,
      createCpuSeconds,
      fireCpuSeconds,
    };
  });
}

/** Timers due from a second to ten minutes ahead, made in twenty batches over a hundred seconds. */
export function timerLateness(timers: number, seed: number) {
  const { options, lateness } = alarmClock();
  return onShortcut({ ...options, seed }, async (sim) => {
    const dice = new Dice(`lateness ${seed}`);
    await sim.deploy();
    for (let index = 1; index <= timers; index++) {
      const ahead = SECOND + dice.below(index % 10 === 0 ? 5 * SECOND : 10 * MINUTE - SECOND);
      await sim.source.put(`k${index}`, { v: sim.aws.timeline.now() + ahead });
      if (index % (timers / 20) === 0) await sim.advance(5 * SECOND);
    }
    await sim.advance(11 * MINUTE);
    const sorted = [...lateness.values()].sort((a, b) => a - b);
    const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1]!;
    return {
      timers,
      fired: sorted.length,
      minMs: sorted[0]!,
      medianMs: at(0.5),
      p99Ms: at(0.99),
      maxMs: at(1),
    };
  });
}
