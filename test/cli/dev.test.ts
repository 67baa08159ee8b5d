import { mkdirSync, readdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { startDev } from './dev-process.ts';
import { couchbaseExport, json, PATIENTLY, plainClient, serve, tablewake, workIn } from './support.ts';

const DEPLOYED = /The function is deployed\. \(\d+ ms\)/;
const STILL_RUNNING = /The earlier revision is still running/;
const root = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const leftovers = () => readdirSync('tmp').filter((name) => name.startsWith('tablewake'));

const revision = (version: number, onDeploy = '') => `
  function OnDeploy(action) { log(action.reason); ${onDeploy} }
  function OnUpdate(doc, meta) { copies[meta.id] = { version: ${version} }; }`;

test('follows saves through the gate, obeys the operating commands, and leaves nothing behind', async () => {
  const cwd = workIn({ 'copy.js': revision(1) });
  await using dev = await startDev(['copy.js'], { cwd });
  const db = plainClient(dev.endpoint);
  const write = (_id: string) => db.put({ TableName: 'source', Item: { _id } });
  const copy = async (_id: string) => (await db.get({ TableName: 'copies', Key: { _id } })).Item?.version;
  const expectHandled = async (id: string, version: number) => {
    await write(id);
    await expect.poll(() => copy(id), PATIENTLY).toBe(version);
  };
  await expectHandled('a', 1);

  writeFileSync('copy.js', 'function OnUpdate( {');
  expect(await dev.next(STILL_RUNNING)).toMatch(/copy\.js:1:\d+: error: Syntax error/);
  await expectHandled('b', 1);

  writeFileSync('copy.js', revision(2, 'copies.a = { version: 99 }; throw new Error("no rates");'));
  expect(await dev.next(STILL_RUNNING)).toContain('OnDeploy failed: Error: no rates');
  await expectHandled('c', 1);
  expect(await copy('a')).toBe(1);

  writeFileSync('copy.js~', revision(3));
  renameSync('copy.js~', 'copy.js');
  await dev.next(DEPLOYED);
  await expectHandled('d', 3);

  expect(await tablewake('pause', 'copy', '--local')).toEqual({
    stdout: 'copy: The function is paused.\n',
    stderr: '',
    code: 0,
  });
  await dev.next(/copy {2}The function is paused/);
  await write('e');
  writeFileSync('copy.js', revision(4));
  await dev.next(/stays paused/);
  expect((await tablewake('status', 'copy', '--local')).stdout).toMatch(
    /^copy is paused\.\n[^]*Mapping +Enabled/,
  );
  expect(await tablewake('deploy', 'copy', '--local')).toMatchObject({
    stderr: 'copy: Cannot deploy: the function is paused. Resume it instead.\n',
    code: 1,
  });
  expect(await copy('e')).toBeUndefined();
  expect((await tablewake('resume', 'copy', '--local')).code).toBe(0);
  await expect.poll(() => copy('e'), PATIENTLY).toBe(4);

  const logs = await json('logs', 'copy', '--local');
  expect(logs.filter(({ handler }) => handler === 'OnDeploy').map(({ message }) => message)).toEqual([
    'deploy',
    'resume',
    'resume',
    'resume',
  ]);
  await tablewake('undeploy', 'copy', '--local');
  expect(await json('list', '--local')).toMatchObject([{ name: 'copy', state: 'undeployed' }]);
  await expect(db.executeStatement({ Statement: 'SELECT * FROM copies' })).rejects.toThrow(
    /does not support DynamoDB's ExecuteStatement/,
  );

  expect(await dev.stop()).toBe(0);
  expect(leftovers()).toEqual([]);
  expect(await tablewake('list', '--local')).toMatchObject({
    stderr: expect.stringMatching(/^No "tablewake dev" is running\..*\n$/),
    code: 1,
  });
}, 120_000);

test('an application writes with TransactWriteItems to dev: stored and delivered', async () => {
  await using dev = await startDev(['copy.js'], { cwd: workIn({ 'copy.js': revision(1) }) });
  const db = plainClient(dev.endpoint);
  const ids = async (TableName: string) => (await db.scan({ TableName })).Items?.map(({ _id }) => _id).sort();
  const insert = (_id: string) => ({
    Put: {
      TableName: 'source',
      Item: { _id },
      ConditionExpression: 'attribute_not_exists(#id)',
      ExpressionAttributeNames: { '#id': '_id' },
    },
  });
  await db.transactWrite({ TransactItems: [insert('a'), insert('b')] });
  await expect(db.transactWrite({ TransactItems: [insert('c'), insert('a')] })).rejects.toThrow(
    '[None, ConditionalCheckFailed]',
  );
  await db.transactWrite({ TransactItems: [insert('d')] });
  expect(await ids('source')).toEqual(['a', 'b', 'd']);
  await expect.poll(() => ids('copies'), PATIENTLY).toEqual(['a', 'b', 'd']);
});

test('deploys a module at its first good save, follows its imports, and replays its failures', async () => {
  const cwd = workIn({
    'm.ts': `import { defineFunction, table, timer } from 'tablewake';
      import { judge } from './rules/judge.ts';
      export default defineFunction({ source: table(), timers: { remind: timer() } }, {
        async onUpdate(doc, { id }, { createTimer, now }) {
          judge(doc);
          await createTimer('remind', new Date(now() + 72e5), 'r', { id });
        },
        remind() {},
      });`,
    'rules/judge.ts': `export { judge } from './strict.ts';`,
  });
  await using dev = await startDev(['m.ts', '--keys', 'source=shop,at:N'], { cwd });
  expect(dev.output).toMatch(/Could not resolve "\.\/strict\.ts"[^]*stays undeployed/);
  writeFileSync('settings.ts', `throw new Error('no settings');`);
  writeFileSync(
    'rules/strict.ts',
    `import '../settings.ts'; export function judge() { throw new Error('refused'); }`,
  );
  await dev.next(/did not load: Error: no settings/);
  writeFileSync('settings.ts', '');
  await dev.next(DEPLOYED);

  await plainClient(dev.endpoint).put({ TableName: 'source', Item: { shop: 's', at: 1 } });
  await dev.next(/ERROR \w+ failed for .*Error: refused.*strict\.ts:1/);
  expect((await tablewake('failures', 'm', '--local')).stdout).toMatch(/Error: refused.*\n {2}{.*"shop":"s"/);
  expect((await tablewake('status', 'm', '--local')).stdout).toContain('"tablewake failures m --local"');
  expect(await tablewake('failures', 'replay', 'm', '--local')).toMatchObject({
    stderr: expect.stringContaining('still failures'),
    code: 1,
  });

  rmSync('rules/strict.ts');
  await dev.next(STILL_RUNNING);
  writeFileSync('rules/strict.ts', 'export function judge() {}');
  await dev.next(DEPLOYED);
  expect((await tablewake('failures', 'm', 'replay', '--local')).stdout).toBe(
    'm: Every failure has been handled.\n',
  );
  expect(await json('failures', 'm', '--local')).toEqual([]);
  expect((await tablewake('timers', 'm', '--local')).stdout).toMatch(/in (2h|1h 5\dm) +remind +r /);

  expect(await dev.stop()).toBe(0);
  expect(leftovers()).toEqual([]);
}, 120_000);

test("runs all of an export's functions, and stops during an OnDeploy that never ends", async () => {
  const copy = 'function OnUpdate(doc, meta) { dst[meta.id] = doc; }';
  const both = (code: string) => [
    couchbaseExport(copy, {}, 'first'),
    couchbaseExport(code, { source_collection: 'copies', buckets: [] }, 'second'),
  ];
  const cwd = workIn({ 'e.json': both('function OnUpdate(doc) { log("got", doc.text); }') });
  await using dev = await startDev(['e.json'], { cwd });
  await plainClient(dev.endpoint).put({
    TableName: 'shop.sales.orders',
    Item: { _id: 'a', text: '\x1b[2J' },
  });
  await dev.next(/second {2}OnUpdate a: got \\u001b\[2J/);
  expect((await tablewake('status', 'third', '--local')).stderr).toMatch(
    /no function named third.*first, second\.\n$/,
  );

  writeFileSync(
    'e.json',
    JSON.stringify(both('function OnDeploy() { log("spinning"); cancelTimer(OnDeploy, "x"); for (;;); }')),
  );
  await dev.next(/spinning/);
  expect(await dev.stop()).toBe(0);
  expect(leftovers()).toEqual([]);
}, 120_000);

test('runs the CDK app here with its real keys, indexes and TTL, and synthesises only once', async () => {
  const handler = (
    mark: string,
  ) => `import { constant, defineFunction, table, writableTable } from 'tablewake';
    export default defineFunction(
      { source: table(), bindings: { audit: writableTable(), old: table(), label: constant() } },
      { async onUpdate(order, meta, { audit, label }) {
        await audit.put(order.shop, { mark: '${mark}', label, table: process.env.AUDIT });
      } },
    );`;
  const cwd = workIn({
    'package.json': { type: 'module' },
    'cdk.json': { app: 'tsx app.ts', context: { label: 'from cdk.json' } },
    'audit.ts': handler('one'),
    'app.ts': `import { App, NestedStack, Stack } from 'aws-cdk-lib';
      import { Table, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
      import { appendFileSync } from 'node:fs';
      import { Binding, EventingFunction } from ${JSON.stringify(root('infra/index.ts'))};
      appendFileSync('synthesised-' + process.pid, '');
      const app = new App();
      const [data, logic] = [new Stack(app, 'Data'), new Stack(app, 'Logic')];
      const orders = new TableV2(data, 'Orders', {
        partitionKey: { name: 'shop', type: 'S' },
        sortKey: { name: 'no', type: 'N' },
        globalSecondaryIndexes: [{ indexName: 'byBuyer', partitionKey: { name: 'buyer', type: 'S' } }],
        timeToLiveAttribute: 'until',
        dynamoStream: 'NEW_AND_OLD_IMAGES',
      });
      const audit = new Table(new NestedStack(logic, 'Inner'), 'Audit', { partitionKey: { name: 'shop', type: 'S' } });
      new EventingFunction(logic, 'Auditor', {
        functionName: 'auditor',
        entry: 'audit.ts',
        source: orders,
        environment: { AUDIT: audit.tableName },
        bindings: {
          audit: Binding.readWrite(audit),
          old: Binding.readOnly(Table.fromTableName(logic, 'Old', 'old-orders')),
          label: Binding.constant(app.node.getContext('label')),
        },
      });`,
  });
  symlinkSync(root('node_modules'), 'node_modules');
  await using dev = await startDev(['--keys', 'old-orders=ref'], { cwd });
  expect(dev.output.split('\n').filter((line) => line.startsWith('Table'))).toEqual([
    'Table Orders: key shop (S) and no (N); index byBuyer on buyer (S); TTL until',
    'Table Audit: key shop (S)',
    'Table old-orders: key ref (S); TTL _expiry',
  ]);
  const db = plainClient(dev.endpoint);
  const audit = async () => (await db.get({ TableName: 'Audit', Key: { shop: 's' } })).Item;
  await db.put({ TableName: 'Orders', Item: { shop: 's', no: 1, buyer: 'b' } });
  await expect
    .poll(audit, PATIENTLY)
    .toEqual({ shop: 's', mark: 'one', label: 'from cdk.json', table: 'Audit' });
  const byBuyer = { KeyConditionExpression: 'buyer = :b', ExpressionAttributeValues: { ':b': 'b' } };
  expect((await db.query({ TableName: 'Orders', IndexName: 'byBuyer', ...byBuyer })).Count).toBe(1);

  writeFileSync('audit.ts', handler('two'));
  await dev.next(DEPLOYED);
  await db.put({ TableName: 'Orders', Item: { shop: 's', no: 2 } });
  await expect.poll(audit, PATIENTLY).toMatchObject({ mark: 'two' });
  expect(readdirSync('.').filter((name) => name.startsWith('synthesised'))).toHaveLength(1);

  mkdirSync('below');
  process.chdir('below');
  expect(await json('status', 'auditor', '--local')).toMatchObject({ state: 'deployed', source: 'Orders' });
  process.chdir(cwd);
  expect(await dev.stop()).toBe(0);
  expect(leftovers()).toEqual([]);
}, 180_000);

test.each([
  [{}, [], /no cdk\.json here/],
  [{ 'cdk.json': '{ app: ' }, [], /cdk\.json is not JSON/],
  [{ 'cdk.json': { app: 'echo broken && exit 3' } }, [], /^broken\nThe CDK app, .* failed/],
  [{}, ['missing.js'], /missing\.js does not exist/],
  [{ 'f.js': revision(1) }, ['f.js', '--constant', 'limt=3'], /no binding named limt/],
  [{ 'f.js': revision(1) }, ['f.js', '--keys', 'source=id:X'], /--keys cannot read/],
  [{ 'f.js': revision(1) }, ['f.js', '--keys', 'orders=id'], /--keys cannot apply to orders/],
])('refuses to start: $2', async (files, args, message) => {
  workIn(files);
  expect(await tablewake('dev', '--port', '0', ...args)).toMatchObject({
    stderr: expect.stringMatching(message),
    code: 1,
  });
  expect(leftovers()).toEqual([]);
});

test('says that its port is in use', async () => {
  workIn({ 'f.js': revision(1) });
  const { port } = new URL(await serve((_, response) => response.end()));
  expect((await tablewake('dev', 'f.js', '--port', port)).stderr).toContain(`Port ${port} is in use`);
});

test('a write through the endpoint is a change with an id and a time', async () => {
  const script = `function OnUpdate(doc, meta) { log('saw', meta.eventId, 'at', meta.time.toISOString()); }`;
  await using dev = await startDev(['see.js'], { cwd: workIn({ 'see.js': script }) });
  await plainClient(dev.endpoint).put({ TableName: 'source', Item: { _id: 'a' } });
  expect(await dev.next(/saw .*Z/)).toMatch(/saw [\w-]{36} at \d{4}-.*\.000Z/);
});
