import { CfnParameter } from 'aws-cdk-lib';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Binding } from '../../infra/index.ts';
import { MINUTE, SECOND } from '../../lib/core/clock.ts';
import { AwsError } from '../../lib/local/aws/protocol.ts';
import { app, folder } from '../rig/apps.ts';
import { revision } from '../rig/revision.ts';
import { startRig } from '../rig/rig.ts';
import { expectLiveWiring, handled, running } from './steps.ts';

const v1 = app(revision('v1'));
const denied = () => new AwsError('AccessDeniedException', 'Not yet.');

test('permissions that take a while to spread delay a deploy, and OnDeploy runs once', async () => {
  const rig = await startRig();
  const denials = { StartExecution: 3, DescribeExecution: 2, DescribeTable: 10, OnDeploy: 2 };
  rig.aws.interceptors.add(({ action }, proceed) =>
    denials[action]-- > 0 ? Promise.reject(denied()) : proceed(),
  );
  rig.aws.states.hooks.add((state, moment) => {
    if (state === 'OnDeploy' && moment === 'before' && denials.OnDeploy-- > 0) throw denied();
  });
  expect(await rig.deploy(v1)).toBe('CREATE_COMPLETE');
  expect(Math.max(...Object.values(denials).filter(Number.isFinite))).toBeLessThan(0);
  expect(rig.logs()).toEqual(['v1 deploy']);
});

test('a denial that lasts fails the deploy with its cause, and the Delete still succeeds', async () => {
  const rig = await startRig();
  rig.aws.interceptors.add(({ action }, proceed) =>
    action === 'StartExecution' ? Promise.reject(denied()) : proceed(),
  );
  expect(await rig.deploy(v1)).toBe('ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/could not be run: AccessDeniedException: Not yet/);
});

test('a bundle that crashes as it loads fails promptly with the cause, and is deleted', async () => {
  const directory = join(folder, 'damaged');
  cpSync(v1.directory, directory, { recursive: true });
  const worker = Object.values(v1.template.Resources).find(
    (each) => each.Properties?.Handler === 'index.onDeploy',
  );
  const asset = `asset.${worker.Properties.Code.S3Key.replace('.zip', '')}`;
  writeFileSync(join(directory, asset, 'index.mjs'), `throw new Error('no such library');`);
  const rig = await startRig();
  expect(await rig.deploy({ ...v1, directory })).toBe('ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/^OnDeploy's Lambda failed: Runtime.ImportModuleError: no such library/);
  expect(rig.aws.timeline.skew[0]).toBeLessThan(30 * SECOND);
  expect(rig.aws.states.executions().map(({ status }) => status)).toEqual(['FAILED', 'SUCCEEDED']);
});

test('a long error in another script fits the answer, with its start and the state of the function', async () => {
  const rig = await startRig();
  await rig.deploy(app(`function OnDeploy() { throw new Error('始' + '字"\\n'.repeat(3000)); }`));
  expect(rig.stack.reason).toMatch(/^OnDeploy failed: Error: 始字[^]* … [^]*The function stays undeployed/);
});

test('an update that CloudFormation gave up on cannot commit after its rollback', async () => {
  const rig = await running(v1);
  const { provider, aws } = rig;
  const [create] = provider.events;
  const { Spec } = create.ResourceProperties;
  const update = (RequestId: string, spec: string) =>
    provider.send({
      ...create,
      RequestType: 'Update',
      RequestId,
      ResourceProperties: { ...create.ResourceProperties, Spec: spec },
    });
  await rig.command('pause');
  const before = await rig.control();

  // The update's Lock task is held up at its first read, while the whole rollback passes.
  let rollback: Promise<unknown> | undefined;
  aws.interceptors.add(async ({ action, caller }, proceed) => {
    if (rollback || action !== 'GetItem' || !caller?.lambda.includes('Control')) return proceed();
    rig.stack.status = 'UPDATE_ROLLBACK_IN_PROGRESS';
    rollback = update('rollback', Spec);
    await expect.poll(() => aws.states.executions().at(-1)!.status, { timeout: 30_000 }).toBe('SUCCEEDED');
    return proceed();
  });
  await expect(update('abandoned', Spec.replace('"retries":0', '"retries":1'))).rejects.toThrow('stopped');
  await rollback;
  await aws.settle();
  expect((await rig.control()).revision!.id).toBe(before.revision!.id);
});

test('a deploy-time value that breaks a binding fails the deploy with the remedy', async () => {
  const assembly = app(revision('v1'), (stack) => ({
    bindings: { api: Binding.url(new CfnParameter(stack, 'Url').valueAsString) },
  }));
  const rig = await running(assembly, { parameters: { Url: 'http://127.0.0.1:9/v1' } });
  expect(await rig.deploy(assembly, { parameters: { Url: 'prices' } })).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/^The binding api is not valid\. .*https:/);
  expect(await rig.deploy(assembly, { parameters: { Url: 'a"b' } })).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/with a quote.*"environment"/);
  expect(await handled(rig, 'a')).toBe('v1 with v1');
  expect(rig.logs()).toEqual(['v1 deploy']);
});

test('an operation that never ends is stopped before CloudFormation stops waiting', async () => {
  const rig = await running(v1);
  const { aws } = rig;
  // The lock is held by an execution that is alive, for as long as the update waits.
  const stalls = (state, _moment, { input }) => {
    const waiting = rig.stack.status === 'UPDATE_IN_PROGRESS';
    // A jump would time out a Lambda that is under way.
    const quiet = aws.lambda.running().length === 0;
    if (state === 'AwaitLock' && waiting && quiet && input.includes('apply'))
      aws.timeline.jumpTo(aws.timeline.now() + 5 * MINUTE);
  };
  aws.states.hooks.add(stalls);
  aws.interceptors.add(async ({ action, caller }, proceed) => {
    const asksOfLock = action === 'DescribeExecution' && caller?.lambda.includes('Control');
    return asksOfLock && rig.stack.status === 'UPDATE_IN_PROGRESS' ? { status: 'RUNNING' } : proceed();
  });
  const stopAtDrain = (state, _moment, { executionArn }) =>
    state === 'Drain' && aws.states.stop(executionArn);
  aws.states.hooks.add(stopAtDrain);
  await rig.command('pause');
  aws.states.hooks.delete(stopAtDrain);

  expect(await rig.deploy(app(revision('v2')))).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/^The operation did not end within 40 minutes/);
  expect(await handled(rig, 'a')).toBe('v1 with v1');
  await expectLiveWiring(rig);
});
