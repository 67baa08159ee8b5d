import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { after, writesTo } from '../../support/requests.ts';
import type { Case, Handlers, Scene } from '../scenarios/case.ts';
import { play } from '../scenarios/play.ts';
import { crash, expectResult, loseAnswer, writeTogether } from './steps.ts';
import { additions } from './totals.ts';

/** Deploys a module on four shards, and runs the test against it. */
function withModule(module: Case['module'], run: Case['run']): Promise<void> {
  const deployAndRun = async (scene: Scene): Promise<void> => {
    await scene.sim.deploy();
    await run(scene);
  };
  return play({ name: '', script: '', options: { shards: 4 }, module, run: deployAndRun }, 'module');
}

test('a module in a thread counts exactly, with a crash after its first commit', () => {
  const entry = fileURLToPath(new URL('fixtures/totals.ts', import.meta.url));
  return withModule(entry, async (scene) => {
    after(scene.sim, writesTo('dst'), crash);
    await writeTogether(scene.sim, additions(20));
    await expectResult(scene, { total: { count: 20 }, counter: { count: 20 } });
  });
});

test.each(['unread', 'read'])('its own client is called once before a counter whose total is %s', (use) => {
  const called: string[] = [];
  const totals: number[] = [];
  const own = async (id: string): Promise<void> => void called.push(id);
  const unread: Handlers['onUpdate'] = async (_doc, { id }, { dst }) => {
    await own(id);
    await dst.increment('total');
  };
  const read: Handlers['onUpdate'] = async (_doc, { id }, { dst }) => {
    await own(id);
    totals.push(await dst.increment('total'));
  };
  return withModule({ onUpdate: use === 'read' ? read : unread }, async (scene) => {
    const changes = additions(40);
    await writeTogether(scene.sim, changes);
    await expectResult(scene, { total: { count: 40 } });
    expect(called.toSorted()).toEqual(Object.keys(changes).toSorted());
    expect(new Set(totals).size).toBe(use === 'read' ? 40 : 0);
  });
});

test('its own client acts once on an insert, which is stored by then, although an answer is lost', () => {
  const charged: unknown[] = [];
  let charge: (id: string) => Promise<unknown>;
  const handlers: Handlers = {
    async onUpdate({ to }, _meta, { dst }) {
      if (await dst.insert(to, { paid: true })) await charge(to);
    },
  };
  return withModule(handlers, async (scene) => {
    charge = async (id) => charged.push(await scene.sim.table('dst').get(id));
    after(scene.sim, writesTo('dst'), loseAnswer);
    await writeTogether(scene.sim, additions(12));
    await expectResult(scene, { total: { paid: true } });
    expect(charged).toEqual([{ paid: true }]);
  });
});
