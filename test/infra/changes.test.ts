import { CfnParameter, type Stack } from 'aws-cdk-lib';
import { Table } from 'aws-cdk-lib/aws-dynamodb';
import { expect, test } from 'vitest';
import { Binding, EventingFunction } from '../../infra/index.ts';
import { HOUR } from '../../lib/core/clock.ts';
import { schemaFor } from '../../lib/local/simulator/simulated-table.ts';
import { app, assemble, file, newStack, table } from '../rig/apps.ts';
import { revision } from '../rig/revision.ts';
import { startRig } from '../rig/rig.ts';
import { anotherResourceFails, expectLiveWiring, handled, running } from './steps.ts';

const v1 = app(revision('v1'));

test('an environment value known only at deploy time is a new revision, and stays out of the state', async () => {
  const module = `
    import { defineFunction, table, writableTable } from 'tablewake';
    export default defineFunction({ source: table(), bindings: { dst: writableTable() } }, {
      onDeploy: (_, { log }) => log('gate ' + process.env.TOKEN.length),
      onUpdate: (_, { id }, { dst }) => dst.put(id, process.env.TOKEN),
    });`;
  const token = (stack: Stack) => new CfnParameter(stack, 'Token', { noEcho: true }).valueAsString;
  const assembly = app(module, (stack) => ({ environment: { TOKEN: token(stack) } }), 'token.ts');
  const rig = await running(assembly, { parameters: { Token: 'first-token' } });
  rig.aws.states.hooks.add(async (state, moment) => {
    if (state !== 'Clean' || moment !== 'after') return;
    // The gate is open, and the alias has not moved.
    await rig.table('Source').put('between', {});
    const [mapping] = rig.aws.mappings;
    const invocations = () => [...rig.aws.lambda.billed.keys()].some((name) => name.includes('Stream'));
    mapping!.poke();
    await expect.poll(invocations, { timeout: 30_000 }).toBe(true);
  });
  expect(await rig.deploy(assembly, { parameters: { Token: 'the-second-token' } })).toBe('UPDATE_COMPLETE');
  await rig.aws.settle();

  expect(rig.logs()).toEqual(['gate 11', 'gate 16']);
  expect(await rig.table('Dst').get('between')).toBe('the-second-token');
  expect(JSON.stringify([await rig.control(), rig.aws.states.executions(), rig.lines])).not.toContain(
    '-token',
  );
  const { Metadata } = assembly.template.Resources[rig.resource('Custom::TablewakeFunction').id];
  expect(JSON.stringify(Metadata)).not.toContain('Token');
  await expectLiveWiring(rig);
});

test('renaming keeps the state and the schedules, also past a lock that the old state machine left', async () => {
  // It arms its timer once, so only the first schedule can fire it.
  const script = revision('v1').replace('log(', `if (action.reason === 'resume') return log('again'); log(`);
  const rig = await running(app(script));
  const stopAtDrain = (state, _moment, { executionArn }) =>
    state === 'Drain' && rig.aws.states.stop(executionArn);
  rig.aws.states.hooks.add(stopAtDrain);
  expect(await rig.command('pause')).toBe('ABORTED');
  rig.aws.states.hooks.delete(stopAtDrain);

  const renamed = app(script, { functionName: 'other' });
  expect(await rig.deploy(renamed)).toBe('UPDATE_COMPLETE');
  expect((await rig.control()).stateMachine).toMatch(/:tablewake-other$/);
  await rig.aws.advance(25 * HOUR);
  expect(rig.logs()).toEqual(['v1 deploy', 'again']);
  expect(await rig.table('Dst').get('tick')).toBe('v1 for v1');
});

test('another source is refused while the function runs, and the remedy works', async () => {
  const moved = app(revision('v1'), (stack) => (table(stack, 'Source'), { source: table(stack, 'Other') }));
  const rig = await running(v1);
  expect(await rig.deploy(moved)).toBe('UPDATE_ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/stream has been replaced.*tablewake undeploy Test-Fn-/);
  expect(await handled(rig, 'a')).toBe('v1 with v1');

  await rig.command('undeploy');
  expect(await rig.deploy(moved)).toBe('UPDATE_COMPLETE');
  expect(await rig.command('deploy')).toBe('SUCCEEDED');
  await rig.table('Other').put('b', {});
  expect(await handled(rig, 'c')).toBeUndefined();
  expect(await rig.table('Dst').get('b')).toBe('v1 with v1');
  expect(rig.logs()).toEqual(['v1 deploy', 'v1 deploy']);
});

test('a changed feed boundary deploys with the one consumer that there was', async () => {
  const rig = await running(v1);
  const mappings = [...rig.aws.mappings];
  expect(await rig.deploy(app(revision('v1'), { feedBoundary: 'everything' }))).toBe('UPDATE_COMPLETE');
  expect([rig.aws.mappings.size, rig.aws.mappings.has(mappings[0]!)]).toEqual([1, true]);
  expect(await handled(rig, 'a')).toBe('v1 with v1');
});

test('functions of one stack share a provider, and one can be added, rolled back and removed', async () => {
  const stackOf = (...ids: string[]) => {
    const stack = newStack({ bundling: true });
    const [source, dst] = [table(stack, 'Source'), Binding.readWrite(table(stack, 'Dst'))];
    const entry = (id: string) =>
      file(`${id}.js`, `function OnUpdate(doc, meta) { dst['${id} ' + meta.id] = 1; }`);
    for (const id of ids) new EventingFunction(stack, id, { entry: entry(id), source, bindings: { dst } });
    return assemble(stack);
  };
  const [one, both] = [stackOf('A'), stackOf('A', 'B')];
  const provider = ({ template }) =>
    Object.keys(template.Resources).filter((id) => id.startsWith('Tablewake'));
  expect(provider(both)).toEqual(provider(one));

  const rig = await running(one);
  expect(await rig.deploy(both, { last: anotherResourceFails })).toBe('UPDATE_ROLLBACK_COMPLETE');
  await rig.deploy(both);
  await handled(rig, 'x');
  await rig.deploy(one);
  await handled(rig, 'y');
  expect(Object.keys(await rig.table('Dst').all())).toEqual(['A x', 'A y', 'B x']);
  const undeploys = rig.aws.states.executions().filter(({ input }) => input.includes('undeploy'));
  expect(undeploys.map(({ status }) => status)).toEqual(['SUCCEEDED', 'SUCCEEDED']);
});

test('an imported table with a number and a sort key is backfilled, once its stream has both images', async () => {
  const rig = await startRig();
  const schema = schemaFor('orders', { partitionKey: { name: 'customer', type: 'N' }, sortKey: 'order' });
  const script = `function OnUpdate(doc, meta) { dst[meta.id] = doc.customer + doc.order; }`;
  const importing = ({ aws }) => {
    const tableStreamArn = aws.dynamodb.table('orders').stream!.arn;
    return app(script, (stack) => ({
      source: Table.fromTableAttributes(stack, 'Orders', { tableName: 'orders', tableStreamArn }),
      feedBoundary: 'everything',
    }));
  };
  await rig.aws.dynamodb.createTable(schema, 'KEYS_ONLY');
  await rig.table('orders').put([7, 'a'], {});
  expect(await rig.deploy(importing(rig))).toBe('ROLLBACK_COMPLETE');
  expect(rig.stack.reason).toMatch(/is KEYS_ONLY\. Enable a stream with the view type NEW_AND_OLD_IMAGES/);

  const fresh = await startRig();
  await fresh.aws.dynamodb.createTable(schema, 'NEW_AND_OLD_IMAGES');
  await fresh.table('orders').put([7, 'a'], {});
  await fresh.aws.advance(HOUR);
  expect(await fresh.deploy(importing(fresh))).toBe('CREATE_COMPLETE');
  await fresh.aws.settle();
  expect(await fresh.table('Dst').all()).toEqual({ '[7,"a"]': '7a' });
});
