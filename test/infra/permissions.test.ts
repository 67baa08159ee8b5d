import { Key } from 'aws-cdk-lib/aws-kms';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Binding } from '../../infra/index.ts';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { arn } from '../../lib/local/aws/protocol.ts';
import { app, file, table } from '../rig/apps.ts';
import { revision } from '../rig/revision.ts';
import { startRig, type Rig } from '../rig/rig.ts';
import { handled, running } from './steps.ts';

const WRITES = ['PutItem', 'UpdateItem', 'DeleteItem', 'BatchWriteItem'].map(
  (action) => `dynamodb:${action}`,
);

const arnOf = (rig: Rig, type: string, id: string) => rig.resource(type, id).attributes!['Arn']!;
const workers = (rig: Rig) => arnOf(rig, 'IAM::Role', 'FnWorkersRole');

async function allowedOf(rig: Rig, role: string, actions: string[], resource: string) {
  const verdicts = await Promise.all(actions.map((action) => rig.iam.allows(role, action, resource)));
  return actions.filter((_, index) => verdicts[index]);
}

test('every kind of request that the engine makes is allowed by the role that makes it', async () => {
  const seen: unknown[] = [];
  const server = createServer(({ headers }, response) =>
    response.end(String(seen.push(headers.authorization))),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const script = `
    function OnDeploy() { curl('GET', api, {}); src['seeded'] = {}; }
    function OnUpdate(doc, meta) {
      if (doc.bad && !dst['mended']) throw new Error('bad');
      couchbase.insert(dst, { id: 'inserted' }, {});
      couchbase.increment(dst, { id: 'count' });
      if (doc.gone) delete src[meta.id];
      createTimer(tick, new Date(), meta.id, {});
      createTimer(tick, new Date(Date.now() + 3600000), 'later', {});
    }
    function tick() { couchbase.increment(dst, { id: 'ticks' }); }`;
  const assembly = app(script, (stack) => {
    const source = table(stack, 'Source');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const bearer = Secret.fromSecretCompleteArn(stack, 'Token', arn('secretsmanager', 'secret:token-AbCdEf'));
    const bindings = { src: Binding.readWrite(source), api: Binding.url(url, { bearer }) };
    return { source, bindings, feedBoundary: 'everything' };
  });
  const rig = await startRig({ recurrence: 'always' });
  rig.aws.secrets.set(arn('secretsmanager', 'secret:token-AbCdEf'), 'hunter2');
  expect(await rig.deploy(assembly)).toBe('CREATE_COMPLETE');
  await rig.table('Source').put('bad', { bad: true });
  await rig.table('Source').put('gone', { gone: true });
  await rig.aws.advance(MINUTE);
  await rig.table('Dst').put('mended', true);
  await rig.command('replay');
  await rig.aws.advance(HOUR + 5 * MINUTE);
  expect(await rig.failures()).toEqual([]);
  expect(await rig.timers()).toEqual([]);
  expect((await rig.table('Dst').get('ticks')).count).toBeGreaterThanOrEqual(3);
  await rig.deploy(app(revision('v2', 'throw 1;')));
  await rig.stack.destroy();

  expect(seen).toEqual(['Bearer hunter2']);
  expect(JSON.stringify([assembly.template, rig.lines, rig.calls.map(({ input }) => input)])).not.toContain(
    'hunter2',
  );
  expect(rig.iam.denied).toEqual([]);
  expect(
    [...rig.iam.allowed]
      .sort()
      .join(' ')
      .replace(/ ?\b\w+:/g, ' ')
      .trim()
      .split(' '),
  ).toEqual(
    `DescribeStacks BatchGetItem BatchWriteItem DeleteItem DescribeStream DescribeTable DescribeTimeToLive GetItem
    GetRecords GetShardIterator ListStreams PutItem Query Scan UpdateItem PassRole InvokeFunction PutLogEvents
    CreateSchedule GetSecretValue DescribeExecution ListExecutions StartExecution`.split(/\s+/),
  );
});

test('a read-only binding with a customer key can be decrypted and read, and written by no role', async () => {
  const assembly = app(revision('v1'), (stack) => {
    table(stack, 'Unbound');
    return {
      bindings: { rates: Binding.readOnly(table(stack, 'Rates', { encryptionKey: new Key(stack, 'Key') })) },
    };
  });
  const rig = await running(assembly);
  const [rates, source, unbound] = ['Rates', 'Source', 'Unbound'].map((id) => arnOf(rig, 'DynamoDB', id));
  const reads = ['dynamodb:BatchGetItem', 'dynamodb:Query'];
  expect(await allowedOf(rig, workers(rig), reads, rates)).toEqual(reads);
  expect(await allowedOf(rig, workers(rig), reads, `${rates}/index/any`)).toEqual(['dynamodb:Query']);
  expect(await allowedOf(rig, workers(rig), WRITES, arnOf(rig, 'DynamoDB', 'Dst'))).toEqual(WRITES);

  const roles = [...rig.stack.resources.values()].filter(({ type }) => type === 'AWS::IAM::Role');
  for (const role of roles.map(({ attributes }) => attributes!['Arn']!)) {
    expect(await allowedOf(rig, role, WRITES, rates)).toEqual([]);
    expect(await allowedOf(rig, role, WRITES, source)).toEqual([]);
    expect(await allowedOf(rig, role, [...reads, ...WRITES], unbound)).toEqual([]);
  }
  // A key also asks its own policy, which iam-simulate is not given.
  const onKey = (role: string) =>
    [...rig.iam.policies.values()]
      .flatMap(({ roles, document }) => (roles.includes(role) ? document.Statement : []))
      .flatMap(({ Resource, Action }) => (Resource === arnOf(rig, 'Key', 'Key') ? Action : []));
  expect(onKey(workers(rig))).toEqual(['kms:Decrypt', 'kms:DescribeKey']);
  expect(onKey(arnOf(rig, 'IAM::Role', 'FnLifecycleControlRole'))).toEqual([
    'kms:Decrypt',
    'kms:DescribeKey',
  ]);

  const control = arnOf(rig, 'Function', 'FnLifecycleControl');
  const wakeRole = arnOf(rig, 'IAM::Role', 'FnLifecycleWakeRole');
  expect(await rig.iam.allows(workers(rig), 'lambda:InvokeFunction', control)).toBe(false);
  expect(await rig.iam.allows(wakeRole, 'lambda:InvokeFunction', control)).toBe(false);
  expect(
    await rig.iam.allows(workers(rig), 'states:StartExecution', rig.resource('StateMachine', 'Fn').ref!),
  ).toBe(false);
});

test.each([
  ['table', []],
  ['writableTable', WRITES],
])(
  'a module whose source is a %s may write it accordingly, and its errors name its own lines',
  async (kind, writes) => {
    const module = `import { defineFunction, table, writableTable } from 'tablewake';
    import { rate } from './lib/rates.ts';
    export default defineFunction({ source: ${kind}(), bindings: { dst: writableTable() } }, {
      async onUpdate(_doc: object, { id }) {
        rate(id);
      },
    });`;
    file(
      'lib/rates.ts',
      `type Id = string;\n\nexport function rate(id: Id) {\n  throw new Error('no rate for ' + id);\n}`,
    );
    const rig = await running(app(module, { retries: 0 }, 'orders.ts'));
    expect(await allowedOf(rig, workers(rig), WRITES, arnOf(rig, 'DynamoDB', 'Source'))).toEqual(writes);
    await handled(rig, 'a');
    const [{ stack }] = await rig.failures();
    expect(stack).toMatch(/no rate for a\n +at rate \(.*lib\/rates\.ts:4:\d+\)\n.*orders\.ts:5:/);
  },
);
