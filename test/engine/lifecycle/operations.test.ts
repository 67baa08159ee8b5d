import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { AwsError } from '../../../lib/local/aws/protocol.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import { readControl } from '../../../lib/engine/state/control.ts';
import { DRAIN_SECONDS } from '../../../lib/engine/state/gate.ts';
import { revision } from '../../rig/revision.ts';
import { startApi } from '../../support/api.ts';
import { deployed, dst, start } from '../../support/simulate.ts';

const v1 = { script: revision('v1'), bindings: { dst } };

/** The request that made the function's revision. */
async function lastApply(sim: Simulation) {
  const { revision, wiring } = await readControl(sim.fn.state);
  return { kind: 'apply', spec: revision!.spec, wiring: wiring! } as const;
}

test('deploy, the same again, then pause and resume run OnDeploy 1, 1 and 2 times', async () => {
  const sim = await deployed(v1);
  expect(await sim.logs()).toEqual(['v1 deploy']);
  await sim.update(v1);
  await sim.deploy();
  expect(await sim.logs()).toEqual(['v1 deploy']);
  await sim.pause();
  await sim.resume();
  expect(await sim.logs()).toEqual(['v1 deploy', 'v1 resume']);
});

test('delay is 0 for a deploy, the pause for a resume, also past a failed one, and the drain for new code', async () => {
  const script = `function OnDeploy(action) { if (dst['down']) throw 'down'; log(action.reason, action.delay); }`;
  const sim = await deployed({ script, bindings: { dst } });
  await sim.pause();
  await sim.table('dst').put('down', true);
  await sim.advance(HOUR);
  await expect(sim.resume()).rejects.toThrow('The function stays paused');
  await sim.table('dst').delete('down');
  await sim.advance(HOUR);
  await sim.resume();
  await sim.update({ script: `${script} // again` });

  const [first, second, third] = (await sim.logs()).map((line) => line.replaceAll('"', '').split(' '));
  expect([first, second![0], third![0]]).toEqual([['deploy', '0'], 'resume', 'resume']);
  expect(Math.floor(Number(second![1]) / (10 * MINUTE))).toBe(12);
  expect(Number(third![1])).toBeGreaterThanOrEqual(DRAIN_SECONDS * SECOND);
  expect(Number(third![1])).toBeLessThan(10 * MINUTE);
});

test('an OnDeploy that takes 150 of its 300 seconds runs once, and passes', async () => {
  const api = await startApi();
  const script = revision('v1', `for (let i = 0; i < 3; i++) curl('GET', api, {}); dst['done'] = true;`);
  const sim = await start({
    script,
    bindings: { dst, api: { url: api.url } },
    onDeployTimeout: 300 * SECOND,
  });
  api.answer = () => sim.aws.timeline.jumpTo(sim.aws.timeline.now() + 50 * SECOND);
  await sim.deploy();
  expect([await sim.logs(), await sim.table('dst').get('done')]).toEqual([['v1 deploy'], true]);
});

test('an OnDeploy that outlasts its timeout fails, and writes nothing afterwards', async () => {
  const script = revision('v1', `for (let i = 0; ; i++) couchbase.upsert(dst, { id: 'spin' }, { i });`);
  const sim = await start({ script, bindings: { dst }, onDeployTimeout: 500 });
  await expect(sim.deploy()).rejects.toThrow(/OnDeploy failed: .*(timed out|timeout)[^]*stays undeployed/i);
  await sim.advance(HOUR);
  expect(await sim.table('dst').all()).toEqual({});
});

test('of many operations at once, each runs in its turn and OnDeploy only for a change', async () => {
  const sim = await deployed(v1);
  await sim.pause();
  await Promise.all([sim.resume(), sim.resume(), sim.resume()]);
  expect(await sim.logs()).toEqual(['v1 deploy', 'v1 resume']);
  expect((await sim.status()).state).toBe('deployed');
});

test('every task may run twice, as when its answer is lost, and OnDeploy runs once', async () => {
  const sim = await deployed(v1);
  const repeated = new Set<string>();
  sim.aws.states.hooks.add((state, moment, { name }) => {
    const isTask = ['Lock', 'OnDeploy', 'Commit', 'Undo', 'Clean'].includes(state);
    if (moment !== 'after' || !isTask || repeated.has(name + state)) return;
    repeated.add(name + state);
    throw new AwsError('Lambda.ServiceException', 'The answer was lost.');
  });
  await expect(sim.update({ script: revision('v2', `throw new Error('no rates');`) })).rejects.toThrow(
    'no rates',
  );
  await sim.update({ script: revision('v3') });
  expect(repeated.size).toBe(9);
  expect(await sim.logs()).toEqual(['v1 deploy', 'v2 resume', 'v3 resume']);
});

test('a revision stored while undeployed waits for the next deploy, but a new resource does not', async () => {
  const sim = await deployed(v1);
  await sim.undeploy();
  await sim.update({ script: revision('v2') });
  expect([(await sim.status()).state, await sim.logs()]).toEqual(['undeployed', ['v1 deploy']]);
  await sim.fn.admin.operate({ ...(await lastApply(sim)), create: true });
  expect([(await sim.status()).state, await sim.logs()]).toEqual(['deployed', ['v1 deploy', 'v2 deploy']]);
});

test('a resume straight after a rollback that paused the function waits for the workers', async () => {
  const sim = await deployed(v1);
  const apply = await lastApply(sim);
  const spec = { ...apply.spec, settings: { ...apply.spec.settings, retries: 1 } };
  await sim.fn.admin.operate({ ...apply, spec, rollback: true, failed: 'It was stopped.' });
  const { pausedAt } = await sim.status();
  let gateAt = 0;
  sim.aws.states.hooks.add((state) => state === 'OnDeploy' && (gateAt ||= sim.aws.timeline.now()));
  await sim.resume();
  expect(gateAt - pausedAt!.getTime()).toBeGreaterThanOrEqual(DRAIN_SECONDS * SECOND);
});

test('a timer Lambda that cannot be woken does not keep the next operation from its turn', async () => {
  const sim = await start(v1);
  sim.aws.interceptors.add(({ action }, proceed) =>
    action === 'InvokeFunction'
      ? Promise.reject(new AwsError('ResourceNotFoundException', 'Gone.', 404))
      : proceed(),
  );
  await expect(sim.deploy()).rejects.toThrow('Gone.');
  await sim.undeploy();
  expect((await sim.status()).state).toBe('undeployed');
});

test('a command that makes no sense in a state says what to do', async () => {
  const sim = await deployed(v1);
  await sim.pause();
  await expect(sim.deploy()).rejects.toThrow('the function is paused. Resume it instead.');
  await sim.undeploy();
  await expect(sim.resume()).rejects.toThrow('the function is undeployed. Deploy it instead.');
});
