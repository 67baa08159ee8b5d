import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { deferred } from '../../lib/core/deferred.ts';
import { app } from '../rig/apps.ts';
import { revision } from '../rig/revision.ts';
import { startRig, type Rig } from '../rig/rig.ts';
import { anotherResourceFails, expectLiveWiring, handled, running } from './steps.ts';

const v1 = app(revision('v1'));
const v2 = app(revision('v2'));
const broken = app(revision('v2', `dst['extra'] = 1; throw new Error('no rates');`));

const timerContexts = async (rig: Rig) => (await rig.timers()).map(({ context }) => context);

describe('create', () => {
  test('passes the gate once, also if the event is repeated, and misses no write made meanwhile', async () => {
    const rig = await startRig();
    rig.aws.states.hooks.add((state, moment) => state === 'OnDeploy' && rig.table('Source').put(moment, {}));
    expect(await rig.deploy(v1)).toBe('CREATE_COMPLETE');
    await rig.provider.send(rig.provider.events[0]);
    await rig.aws.settle();

    expect((await rig.status()).state).toBe('deployed');
    expect(rig.logs()).toEqual(['v1 deploy']);
    expect(await rig.table('Dst').all()).toEqual({ config: 'v1', before: 'v1 with v1', after: 'v1 with v1' });
    expect([rig.metric('GatePassed'), rig.metric('Handled')]).toEqual([1, 2]);
  });

  test("that fails gives the handler's error, undoes its writes, and is deleted", async () => {
    const rig = await startRig();
    let atDelete;
    rig.aws.states.hooks.add(async (_state, _moment, { input }) => {
      if (input.includes('undeploy')) atDelete ??= [(await rig.status()).state, await rig.timers()];
    });
    expect(await rig.deploy(broken)).toBe('ROLLBACK_COMPLETE');

    expect(rig.stack.reason).toMatch(
      /^OnDeploy failed: Error: no rates\n +at .*fn\.js:6.*\nThe function stays undeployed/,
    );
    expect(rig.provider.events.map(({ RequestType }) => RequestType)).toEqual(['Create', 'Delete']);
    expect(atDelete).toEqual(['undeployed', []]);
    expect(rig.logs()).toEqual(['v2 deploy']);
    const left = [...rig.aws.dynamodb.tables.keys()];
    expect(left).toEqual([expect.stringMatching(/^Source/), expect.stringMatching(/^Dst/)]);
    expect(await rig.table(left[1]!).all()).toEqual({});
  });

  test('is stopped by a Delete that arrives during OnDeploy, and its writes are undone', async () => {
    const rig = await startRig();
    const deleted = deferred<void>();
    let deleting = false;
    rig.aws.interceptors.add(async (call, proceed) => {
      const result = await proceed();
      const wrote = call.action === 'BatchWriteItem' && JSON.stringify(call.input).includes('{"Dst');
      if (!wrote || deleting) return result;
      deleting = true;
      rig.provider.remove(rig.resource('Custom')).then(deleted.resolve, deleted.reject);
      // That is the stack's own Delete, sent early. The stack waits for it before it deletes anything else.
      rig.provider.remove = () => deleted.promise;
      // OnDeploy gets its answer only once its execution has been stopped.
      await rig.aws.states.ended(rig.aws.states.executions()[0]!.executionArn);
      return result;
    });
    const creating = rig.deploy(v1);
    await deleted.promise;
    expect(await creating).toBe('ROLLBACK_COMPLETE');

    expect(rig.stack.reason).toMatch(/^The operation was stopped/);
    expect(rig.logs()).toEqual(['v1 deploy']);
    expect(rig.metric('GatePassed')).toBe(0);
    expect(await rig.table([...rig.aws.dynamodb.tables.keys()][1]!).all()).toEqual({});
  });
});

describe('update', () => {
  test('is a pause and a resume, and the old code handles nothing after it', async () => {
    const rig = await running(v1);
    expect(await handled(rig, 'a')).toBe('v1 with v1');
    // The gate is open, and the alias still points at the old code.
    rig.aws.states.hooks.add(async (state, moment) => {
      if (state === 'Drain' || state === 'Clean') await rig.table('Source').put(`${moment} ${state}`, {});
    });
    expect(await rig.deploy(v2)).toBe('UPDATE_COMPLETE');
    await rig.aws.settle();

    expect((await rig.status()).state).toBe('deployed');
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume']);
    expect(await rig.table('Dst').all()).toMatchObject({
      a: 'v1 with v1',
      'after Drain': 'v2 with v2',
      'before Clean': 'v2 with v2',
      'after Clean': 'v2 with v2',
    });
    await expectLiveWiring(rig);
  });

  test('that fails leaves the old revision running, and its rollback runs no OnDeploy', async () => {
    const rig = await running(v1);
    const timers = await rig.timers();
    expect(await rig.deploy(broken)).toBe('UPDATE_ROLLBACK_COMPLETE');

    expect(rig.stack.reason).toMatch(/no rates[^]*The earlier revision is still running/);
    expect(rig.provider.events.map(({ RequestType }) => RequestType)).toEqual(['Create', 'Update', 'Update']);
    expect((await rig.status()).state).toBe('deployed');
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume']);
    expect(await rig.table('Dst').all()).toEqual({ config: 'v1' });
    expect(await rig.timers()).toEqual(timers);
    expect(await handled(rig, 'a')).toBe('v1 with v1');
    expect(rig.metric('GateFailed')).toBe(1);
    await expectLiveWiring(rig);
  });

  test('while paused stores the revision, and the next resume gates it', async () => {
    const rig = await running(v1);
    await rig.command('pause');
    expect(await rig.deploy(v2)).toBe('UPDATE_COMPLETE');
    expect((await rig.status()).state).toBe('paused');
    expect(await handled(rig, 'a')).toBeUndefined();
    expect(rig.logs()).toEqual(['v1 deploy']);
    expect(rig.lines.map(({ message }) => message)).toContainEqual(expect.stringContaining('stays paused'));

    await rig.command('resume');
    await rig.aws.settle();
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume']);
    expect(await rig.table('Dst').get('a')).toBe('v2 with v2');
  });

  test('of the memory alone records the new versions and runs nothing', async () => {
    const rig = await running(v1);
    const before = await rig.control();
    expect(await rig.deploy(app(revision('v1'), { memorySize: 512 }))).toBe('UPDATE_COMPLETE');
    expect((await rig.control()).wiring).not.toEqual(before.wiring);
    await expectLiveWiring(rig);
    await rig.aws.advance(25 * HOUR);
    expect(rig.logs()).toEqual(['v1 deploy']);
    expect(await rig.table('Dst').get('tick')).toBe('v1 for v1');
  });
});

describe('a stack rollback after a good gate', () => {
  test('gates the old revision again', async () => {
    const rig = await running(v1);
    expect(await rig.deploy(v2, { last: anotherResourceFails })).toBe('UPDATE_ROLLBACK_COMPLETE');

    expect((await rig.status()).state).toBe('deployed');
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume', 'v1 resume']);
    expect(await handled(rig, 'a')).toBe('v1 with v1');
    expect(await timerContexts(rig)).toEqual(['v1']);
    await expectLiveWiring(rig);
  });

  test('succeeds if that gate fails too, with the function paused and the alarm fed', async () => {
    const rig = await startRig({ recurrence: 'always' });
    await rig.deploy(app(revision('v1', `if (dst['down']) throw new Error('the API is down');`)));
    const last = () => rig.table('Dst').put('down', true).then(anotherResourceFails);
    expect(await rig.deploy(v2, { last })).toBe('UPDATE_ROLLBACK_COMPLETE');

    expect(await rig.status()).toMatchObject({
      state: 'paused',
      pausedByRollback: expect.stringContaining('API is down'),
    });
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume', 'v1 resume']);
    expect([await handled(rig, 'a'), await rig.table('Dst').get('config')]).toEqual([undefined, 'v2']);
    await expectLiveWiring(rig);
    await rig.aws.advance(10 * MINUTE);
    expect(rig.metric('PausedByRollback')).toBeGreaterThanOrEqual(3);

    await rig.table('Dst').delete('down');
    await rig.command('resume');
    await rig.aws.settle();
    expect(await rig.table('Dst').get('a')).toBe('v1 with v1');
    expect((await rig.status()).pausedByRollback).toBeUndefined();
  });

  test('succeeds if its execution is stopped by hand, and does not run OnDeploy twice', async () => {
    const rig = await running(v1);
    rig.aws.states.hooks.add((state, moment, { executionArn, input }) => {
      if (state === 'OnDeploy' && moment === 'after' && JSON.parse(input).rollback)
        rig.aws.states.stop(executionArn);
    });
    expect(await rig.deploy(v2, { last: anotherResourceFails })).toBe('UPDATE_ROLLBACK_COMPLETE');

    expect(await rig.status()).toMatchObject({
      state: 'paused',
      pausedByRollback: 'The operation was stopped.',
    });
    expect(rig.logs()).toEqual(['v1 deploy', 'v2 resume', 'v1 resume']);
    expect(await rig.table('Dst').get('config')).toBe('v2');
    await expectLiveWiring(rig);
  });
});

describe('destroy', () => {
  test('undeploys, and keeps the state table with its failures', async () => {
    const rig = await running(app(revision('v1').replace('dst[meta.id] =', 'doc.missing.field =')));
    await handled(rig, 'a');
    const dst = rig.table('Dst');
    const schedules = () => [...rig.aws.scheduler.groups.values()].flatMap((group) => [...group.keys()]);
    expect(schedules()).toHaveLength(1);
    expect(await rig.stack.destroy()).toBe('DELETE_COMPLETE');
    expect(schedules()).toEqual([]);
    await rig.aws.advance(25 * HOUR);

    expect((await rig.status()).state).toBe('undeployed');
    expect(await rig.timers()).toEqual([]);
    expect(await rig.failures()).toMatchObject([{ id: 'a' }]);
    expect(rig.logs()).toEqual(['v1 deploy']);
    expect(await dst.all()).toEqual({ config: 'v1' });
    expect(rig.aws.lambda.functions.size).toBe(0);
  });

  test('succeeds though the state machine was deleted by hand', async () => {
    const rig = await running(v1);
    rig.aws.states.machines.clear();
    expect(await rig.stack.destroy()).toBe('DELETE_COMPLETE');
  });

  test('succeeds though the control Lambda was deleted by hand', async () => {
    const rig = await running(v1);
    rig.aws.lambda.delete(rig.resource('Lambda::Function', 'FnLifecycleControl').attributes!['Arn']!);
    expect(await rig.stack.destroy()).toBe('DELETE_COMPLETE');
    expect(rig.lines.at(-1).message).toMatch(/The operation failed: .*Function not found/);
  });
});
