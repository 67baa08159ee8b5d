import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { ignore } from '../../../lib/core/deferred.ts';
import { machineDefinition } from '../../../lib/engine/lifecycle/machine.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import type { Control } from '../../../lib/engine/state/control.ts';
import { revision } from '../../rig/revision.ts';
import { dst, start } from '../../support/simulate.ts';

interface Scenario {
  readonly feedBoundary?: 'everything';
  /** The states to stop at, if another scenario has the rest. */
  readonly only?: RegExp;
  readonly before?: (sim: Simulation) => Promise<unknown>;
  readonly operation: (sim: Simulation) => Promise<unknown>;
}

const deploy = (sim: Simulation) => sim.deploy();
const upgrade = (sim: Simulation) => sim.update({ script: revision('v2') });

const scenarios: Record<string, Scenario> = {
  'a deploy': { operation: deploy },
  'an upgrade': { before: deploy, operation: upgrade },
  'an upgrade that fails': {
    only: /Commit|AwaitQuiet|Undo|Clean/,
    before: deploy,
    operation: (sim) => sim.update({ script: revision('v2', `throw new Error('no rates');`) }),
  },
  'a pause': { before: deploy, operation: (sim) => sim.pause() },
  'a resume': { before: (sim) => sim.deploy().then(() => sim.pause()), operation: (sim) => sim.resume() },
  'an undeploy': { before: deploy, operation: (sim) => sim.undeploy() },
  'a deploy with a backfill': {
    feedBoundary: 'everything',
    only: /Plan|AwaitWorkers|CatchUp/,
    before: (sim) => sim.source.put('old', {}),
    operation: (sim) => sim.deploy().then(() => sim.settle()),
  },
  'an upgrade that waits for the lock': {
    only: /AwaitLock/,
    before: deploy,
    operation: (sim) => Promise.allSettled([sim.pause(), upgrade(sim)]),
  },
};

/** Notes every write of a handler other than OnDeploy that is made without a recorded success, or during a gate. */
function watchGate({ aws }: Simulation): string[] {
  const [breaches, passed] = [[] as string[], new Set<string>()];
  let control: Control;
  aws.interceptors.add(async ({ caller, input }, proceed) => {
    if (/stream|catchUp/.test(caller?.lambda ?? '') && Object.hasOwn(input['RequestItems'] ?? {}, 'dst')) {
      const gating = control.operation?.claim !== undefined && control.operation.phase !== 'cleaning';
      if (gating || !passed.has(control.revision?.id ?? '')) breaches.push(JSON.stringify(input));
    }
    const result = await proceed();
    const written = input['ExpressionAttributeValues']?.[':control']?.S;
    if (written) control = JSON.parse(written);
    const { outcome, candidate } = control?.operation ?? {};
    if (outcome && outcome.error === undefined) passed.add(candidate!.revision.id);
    return result;
  });
  return breaches;
}

const visited = new Set<string>();

/** Stops the execution at the scenario's moment of this index. Gives that moment, if it has so many. */
async function stopAt({ feedBoundary, only = /./, before, operation }: Scenario, index: number) {
  const sim = await start({ script: revision('v1'), bindings: { dst }, feedBoundary });
  const breaches = watchGate(sim);
  await before?.(sim);
  const gates = (await sim.logs()).length;
  const seen = new Set<string>();
  let stopped = '';
  const stop = async (state: string, moment: string, { executionArn }) => {
    const once = `${moment} ${state}`;
    if (!only.test(state) || seen.has(once) || seen.add(once).size !== index + 1) return;
    stopped = once;
    visited.add(state);
    await sim.source.put('during', {});
    sim.aws.states.stop(executionArn);
  };
  sim.aws.states.hooks.add(stop);
  await operation(sim).catch(ignore);
  sim.aws.states.hooks.delete(stop);
  await sim.settle();
  const logs = (await sim.logs()).slice(gates);
  expect(logs, stopped).toEqual([...new Set(logs)]);

  await sim.update({ script: revision('v3') });
  const { state } = await sim.status();
  if (state !== 'deployed') await (state === 'paused' ? sim.resume() : sim.deploy());
  await sim.source.put('after', {});
  await sim.settle();
  const written = await sim.table('dst').all();
  expect([written['after'], (await sim.status()).state, breaches], stopped).toEqual([
    'v3 with v3',
    'deployed',
    [],
  ]);
  if (['deployed', 'paused'].includes(state) && stopped)
    expect(written['during'], stopped).toMatch(/^(v\d) with \1$/);
  if (feedBoundary) expect(written['old'], stopped).toMatch(/^(v\d) with \1$/);
  await sim.close();
  return stopped;
}

describe('stopped before and after each of its states in turn', () => {
  test.each(Object.keys(scenarios))(
    '%s leaves a function that the next operation can take on',
    async (name) => {
      let moments = 0;
      while (await stopAt(scenarios[name]!, moments)) moments++;
      expect(moments).toBeGreaterThanOrEqual(2);
    },
    180_000,
  );

  test('those operations pass through every task and wait', () => {
    const { States } = machineDefinition('control');
    const all = Object.entries({ ...States, ...States['Work'].ItemProcessor.States });
    const acting = all.filter(([, { Type }]) => Type === 'Task' || Type === 'Wait').map(([name]) => name);
    expect([...visited].sort()).toEqual(acting.sort());
  });
});

test('with no next operation, the sweep undoes a stopped upgrade and reopens the old revision', async () => {
  const sim = await start({ script: revision('v1'), bindings: { dst } });
  await sim.deploy();
  sim.aws.states.hooks.add(
    (state, _moment, { executionArn }) => state === 'Commit' && sim.aws.states.stop(executionArn),
  );
  await expect(upgrade(sim)).rejects.toThrow('stopped');
  await sim.source.put('a', {});
  await sim.advance(6 * MINUTE);
  expect(await sim.table('dst').all()).toEqual({ config: 'v1', a: 'v1 with v1' });
  expect(await sim.logs()).toEqual(['v1 deploy', 'v2 resume']);
});
