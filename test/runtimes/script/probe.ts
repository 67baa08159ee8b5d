import { afterAll, beforeAll, expect } from 'vitest';
import { simulate, type SimulateOptions, type Simulation } from '../../../lib/local/index.ts';
import { dst, src } from '../../support/simulate.ts';

export const places = ['OnUpdate', 'OnDelete', 'OnDeploy', 'a timer'] as const;

const SCRIPT = `
function OnDeploy() { if (jobs['OnDeploy']) perform('OnDeploy'); }
function OnUpdate(doc, meta) {
  if (meta.id === 'OnUpdate') perform('OnUpdate');
  if (meta.id === 'a timer') createTimer(perform, new Date(0), null, 'a timer');
}
function OnDelete(meta) { if (meta.id === 'OnDelete') perform('OnDelete'); }
function perform(place) {
  var code = jobs[place];
  try { jobs[place + ' result'] = { value: Function(code)() }; }
  catch (e) { jobs[place + ' result'] = { thrown: String(e) }; }
  delete jobs[place];
}
function later(context) { log('later', context); }
function other(context) { log('other', context); }`;

/** One simulation for a file's tests. `run` has its script run a function body, and gives what that returns. */
export function probe(options: SimulateOptions | (() => SimulateOptions) = {}) {
  let sim: Simulation;
  let runs = 0;
  beforeAll(async () => {
    const given = typeof options === 'function' ? options() : options;
    const bindings = { src, dst, ro: { ...dst, access: 'r' as const }, jobs: { table: 'jobs' } };
    sim = await simulate({ ...given, script: SCRIPT, bindings: { ...bindings, ...given.bindings } });
    await sim.deploy();
  });
  afterAll(() => sim.close());

  async function run(code: string, place: (typeof places)[number] = 'OnUpdate') {
    const jobs = sim.table<{ value?: unknown; thrown?: string } | string>('jobs');
    await jobs.delete(`${place} result`);
    await jobs.put(place, code);
    if (place === 'OnDeploy') await sim.pause().then(() => sim.resume());
    else await sim.source.put(place, ++runs);
    if (place === 'OnDelete') await sim.source.delete(place);
    await sim.advance(place === 'a timer' ? 2000 : 0);
    const result = await jobs.get(`${place} result`);
    expect(result, JSON.stringify(await sim.failures())).toBeDefined();
    const { value, thrown } = result as { value?: unknown; thrown?: string };
    if (thrown) throw new Error(thrown);
    // oxlint-disable-next-line typescript/no-explicit-any
    return value as any;
  }
  return { run, sim: () => sim };
}
