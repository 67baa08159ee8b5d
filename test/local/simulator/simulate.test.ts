import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR } from '../../../lib/core/clock.ts';
import { simulate, type SimulateOptions } from '../../../lib/local/index.ts';
import { fileOf } from '../../support/files.ts';
import { deployed, dst, src, start } from '../../support/simulate.ts';

const copy = { script: 'function OnUpdate(doc, meta) { dst[meta.id] = doc; }', bindings: { dst } };

test('a simulation starts undeployed, and goes through every state', async () => {
  const sim = await start(copy);
  const states = [(await sim.status()).state];
  for (const operation of ['deploy', 'pause', 'resume', 'undeploy'] as const) {
    await sim[operation]();
    states.push((await sim.status()).state);
  }
  expect(states).toEqual(['undeployed', 'deployed', 'paused', 'deployed', 'undeployed']);
});

test('a table is an outside writer, found by its name or its binding', async () => {
  const sim = await start({ ...copy, bindings: { dst: { table: 'a b' } } });
  await sim.table('a b').put('x', { n: 1 });
  await sim.table('dst').put('__proto__', 'text');
  expect(Object.entries(await sim.table('dst').all())).toEqual([
    ['__proto__', 'text'],
    ['x', { n: 1 }],
  ]);
  await sim.table('dst').delete('x');
  expect([await sim.table('a b').get('x'), await sim.table('a b').get('__proto__')]).toEqual([
    undefined,
    'text',
  ]);
});

test('tables take other keys', async () => {
  const keys = { partitionKey: 'customer', sortKey: { name: 'order', type: 'N' } } as const;
  const sim = await deployed({ ...copy, tables: { source: keys } });
  await sim.source.put(['ann', 7], { total: 3 });
  await sim.settle();
  expect(await sim.table('dst').all()).toEqual({ '["ann",7]': { customer: 'ann', order: 7, total: 3 } });
});

test("advance moves a script's Date, and fires timers and expiry in order", async () => {
  const sim = await deployed({
    script: `
      function OnUpdate(doc) { [1, 3].forEach(function (h) { createTimer(Ring, new Date(doc.at + h * 3600000), null, doc.at); }); }
      function OnDelete(meta, options) { log('expired', options.expired); }
      function Ring(at) { log('hour', Math.floor((new Date() - at) / 3600000)); }`,
  });
  const at = (await sim.now()).getTime();
  await sim.source.put('a', { at }, { expiresAt: new Date(at + 2 * HOUR) });
  await sim.advance(4 * HOUR);
  expect(await sim.logs()).toEqual(['hour 1', 'expired true', 'hour 3']);
});

test('advance gets past a callback that keeps arming itself for now', async () => {
  const sim = await deployed({
    script: `function OnDeploy() { Ring(); } function Ring() { createTimer(Ring, new Date(0), 'again'); }`,
  });
  await sim.advance(60_000);
  expect((await sim.metrics()).TimersFired).toBeGreaterThan(100);
});

test('settle names an endless write loop, and a revision that ends it carries on', async () => {
  const script = (limit: number) => `function OnUpdate(doc, meta) {
    if (doc.n < ${limit}) couchbase.upsert(src, meta, { n: doc.n + 1 }, { self_recursion: true });
  }`;
  const sim = await deployed({ script: script(Infinity), bindings: { src } });
  await sim.source.put('a', { n: 0 });
  await expect(sim.settle()).rejects.toThrow(/Endless write loop.*"a" in the table source/);
  await sim.update({ script: script(310) });
  await sim.settle();
  expect(await sim.source.get('a')).toEqual({ n: 310 });
});

test("a change to a module's environment is a new revision, which sees the new value", async () => {
  const entry = fileOf(
    'greet.ts',
    `import { defineFunction, table } from 'tablewake';
    export default defineFunction({ source: table() }, {
      onDeploy: (action, { log }) => log(action.reason, process.env.GREETING),
      onUpdate: (doc, meta, { log }) => log(meta.id, process.env.GREETING),
    });`,
  );
  const sim = await deployed({ entry, environment: { GREETING: 'hello' } });
  await sim.update({ environment: { GREETING: 'goodbye' } });
  await sim.source.put('a', {});
  await sim.settle();
  expect(await sim.logs()).toEqual(['deploy hello', 'resume goodbye', 'a goodbye']);
});

test('two simulations share no table, clock or log', async () => {
  const [one, other] = await Promise.all([deployed(copy), deployed(copy)]);
  await one.source.put('a', {});
  await one.advance(1000 * HOUR);
  await other.settle();
  expect([await one.table('dst').all(), await other.table('dst').all()]).toEqual([{ a: {} }, {}]);
  expect((await one.now()).getTime() - (await other.now()).getTime()).toBeGreaterThan(999 * HOUR);
});

test('a plain SDK client writing to the endpoint triggers the function', async () => {
  const sim = await deployed(copy);
  const credentials = { accessKeyId: 'any', secretAccessKey: 'any' };
  const client = new DynamoDBClient({ endpoint: sim.endpoint, region: 'eu-west-1', credentials });
  onTestFinished(() => client.destroy());
  const documents = DynamoDBDocument.from(client);
  await documents.put({ TableName: 'source', Item: { _id: 'a', n: 1 } });
  await documents.batchWrite({ RequestItems: { source: [{ PutRequest: { Item: { _id: 'b', n: 2 } } }] } });
  await documents.update({
    TableName: 'source',
    Key: { _id: 'a' },
    UpdateExpression: 'ADD n :n',
    ExpressionAttributeValues: { ':n': 4 },
  });
  await sim.settle();
  expect((await documents.get({ TableName: 'dst', Key: { _id: 'a' } })).Item).toEqual({ _id: 'a', n: 5 });
  expect(await sim.table('dst').get('b')).toEqual({ n: 2 });
  await expect(documents.executeStatement({ Statement: 'SELECT * FROM source' })).rejects.toThrow(
    "local mode does not support DynamoDB's ExecuteStatement",
  );
});

test('await using closes it, and a closed simulation says so', async () => {
  const sim = await simulate(copy);
  {
    await using scoped = sim;
    await scoped.deploy();
  }
  const calls = ['deploy', 'pause', 'settle', 'status', 'timers', 'failures', 'replay'] as const;
  for (const call of calls) await expect(sim[call]()).rejects.toThrow('The simulation is closed.');
  await expect(sim.source.put('a', {})).rejects.toThrow('The simulation is closed.');
  await sim.close();
});

test('a process ends by itself once its simulation is closed, even in the middle of work', async () => {
  const program = fileURLToPath(new URL('fixtures/close-while-busy.ts', import.meta.url));
  const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', 'tsx', program]);
  expect({ stdout, stderr }).toEqual({ stdout: 'closed\n', stderr: '' });
});

test.each<[string, SimulateOptions, string]>([
  ['no code', {}, 'Give exactly one of "script", "entry" and "definition".'],
  ['two kinds of code', { ...copy, entry: 'x.js' }, 'Give exactly one of'],
  ['a binding of no kind', { ...copy, bindings: { dst: 'dst' as never } }, 'The binding dst must be { table'],
  ['an unknown feed boundary', { ...copy, feedBoundary: 'now' as never }, 'Use "from_now" or "everything".'],
  ['a timeout too long', { ...copy, timeout: HOUR }, 'timeout is 3600000 ms'],
  [
    'an empty batch',
    { ...copy, batchSize: 0 },
    'batchSize is 0, and must be a whole number from 1 to 10000.',
  ],
  ['half a shard', { ...copy, shards: 0.5 }, 'shards is 0.5, and must be a whole number from 1 to 16.'],
  ['an unknown mix of faults', { ...copy, faults: 'hard' as never }, "must be 'rough' or an object"],
  ['an unknown fault', { ...copy, faults: { throtling: 1 } as never }, 'There is no fault "throtling".'],
  [
    'a rate above 1',
    { ...copy, faults: { kills: 5 } },
    'The fault kills is 5, and must be a number from 0 to 1.',
  ],
])('%s is refused', async (_name, options, message) => {
  await expect(simulate(options)).rejects.toThrow(message);
});

test('misuse of a simulation says what to do', async () => {
  const sim = await start(copy);
  expect(() => sim.table('nope')).toThrow(/There is no table nope. The tables are .*dst/);
  await expect(sim.advance(-1)).rejects.toThrow('advance takes milliseconds');
  await expect(sim.pause()).rejects.toThrow('Cannot pause: the function is undeployed.');
  await expect(sim.resume()).rejects.toThrow('Deploy it instead.');
  await sim.deploy();
  await expect(sim.update({ script: 'function OnUpdate( {' })).rejects.toThrow('script.js:1');
  await sim.pause();
  await expect(sim.replay()).rejects.toThrow('resume it first');
});
