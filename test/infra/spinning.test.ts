// On Lambda a module shares the engine's thread, so only Lambda's timeout can stop one that spins.
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../lib/core/clock.ts';
import { lambdaTimeouts, resolveSettings } from '../../lib/core/spec/settings.ts';
import { app } from '../rig/apps.ts';
import { startRig, type Rig } from '../rig/rig.ts';
import { running } from './steps.ts';

const TIMEOUTS = lambdaTimeouts(resolveSettings('module', {}));

function moduleWith(handler: string) {
  const source = `
    import { defineFunction, table, writableTable } from 'tablewake';
    export default defineFunction({ source: table(), bindings: { dst: writableTable() } }, { ${handler} });`;
  return app(source, {}, 'spin.ts');
}

/** Takes the clock to the Lambda's timeout whenever a handler says that it has begun to spin. */
function skipSpins(rig: Rig, timeoutSeconds: number) {
  const { timeline } = rig.aws;
  rig.onLine = ({ message }) => {
    if (message === 'spinning') timeline.jumpTo(timeline.now() + timeoutSeconds * SECOND);
  };
}

test('a module that spins in OnDeploy is ended by its Lambda, and undone', async () => {
  const assembly = moduleWith(
    `async onDeploy(_, { dst, log }) { await dst.insert('written', {}); log('spinning'); for (;;); }`,
  );
  const rig = await startRig();
  skipSpins(rig, TIMEOUTS.onDeploy);
  let written;
  rig.aws.interceptors.add(({ action }, proceed) => {
    if (action === 'PutItem') written ??= rig.table('Dst');
    return proceed();
  });
  expect(await rig.deploy(assembly)).toBe('ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/^OnDeploy's Lambda failed: Sandbox.Timedout/);
  expect(await written.all()).toEqual({});
});

test('a change on which a module spins becomes a failure, and the rest of its batch is handled', async () => {
  const rig = await running(
    moduleWith(`async onUpdate(doc, { id }, { dst, log }) {
      if (doc.spin) { log('spinning'); for (;;); }
      await dst.put(id, {});
    }`),
  );
  await rig.aws.settle();
  skipSpins(rig, TIMEOUTS.stream);
  for (const id of ['before', 'spinner', 'after'])
    await rig.table('Source').put(id, { spin: id === 'spinner' });
  await rig.aws.advance(MINUTE);
  expect(await rig.table('Dst').all()).toEqual({ before: {}, after: {} });
  expect(await rig.failures()).toMatchObject([
    { id: 'spinner', error: expect.stringContaining('killed its worker') },
  ]);
});
