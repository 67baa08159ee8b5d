import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { MAIN } from './dev-process.ts';
import { couchbaseExport, json, serve, tablewake, workIn } from './support.ts';

const COPY = 'function OnUpdate(doc, meta) { dst[meta.id] = doc; }';

test('each document is a change with an id and a time', async () => {
  workIn({
    'f.js': `function OnUpdate(doc, meta) { dst[meta.eventId] = { time: meta.time.getTime() }; }`,
    'd.json': [{ id: 'a' }, { id: 'b' }],
  });
  const { changes } = await json('run', 'f.js', '--data', 'd.json');
  const created = { table: 'dst', after: { time: expect.any(Number) } };
  expect(changes).toMatchObject([created, created]);
});

test('runs a bare script at once, and tells what changed, the logs, timers and failures', async () => {
  workIn({
    'f.js': `function OnUpdate(order, meta) {
      if (!order.n) throw new Error('no amount');
      log('saw', meta.id);
      totals[meta.id] = { n: order.n * 2 };
      if (order.n === 1) src[meta.id] = { ...order, seen: true };
      if (order.n === 2) createTimer(drop, new Date(Date.now() + 864e5), meta.id, { id: meta.id });
    }
    function drop(context) { delete src[context.id]; }`,
    'd.json': [{ id: 'a', n: 1 }, { id: 'b', n: 2 }, { id: 'c' }, { id: 'd' }],
  });
  const { stdout, code } = await tablewake('run', 'f.js', '--data', 'd.json');
  expect(stdout).toContain('Table source (src): 1 updated\n  ~ a  seen: (none) → true\n');
  expect(stdout).toContain('Table totals: 2 created\n  + a  {"n":2}\n  + b  {"n":4}\n');
  expect(stdout).toContain('  saw a\n');
  expect(stdout).toMatch(/Pending timers\n .* in (1d|23h \d+m) +drop +b +{"id":"b"}/);
  expect(stdout).toMatch(/OnUpdate: Error: no amount .*f\.js:2:\d+\)\n +for c, d\n/);
  expect(stdout).toContain('4 documents: 3 changes, 2 log lines, 0 timers fired, 1 pending, 2 failures.');
  expect(code).toBe(1);

  const later = await json('run', 'f.js', '--data', 'd.json', '--advance', '1d 1h');
  expect(later).toMatchObject({ timersFired: 1, timers: [], bindings: { src: 'source', totals: 'totals' } });
  expect(later.changes).toContainEqual({
    table: 'source',
    id: 'b',
    change: 'deleted',
    before: { id: 'b', n: 2 },
  });
});

test('takes keys, other tables, constants and bindings from options', async () => {
  workIn({
    'f.js': `function OnUpdate(order, meta) {
      if (order.after) put(out, meta.id, [customers[order.by].name, RATES[order.unit], tag, orders[order.after].by]);
    }
    function put(table, key, value) { table[key] = value; }`,
    'd.jsonl': '{"no":1,"by":"x@y","unit":"EUR","after":2}\n{"no":2,"by":"z"}',
    'c.json': [{ email: 'x@y', name: 'Zoë' }],
  });
  const options = `--data d.jsonl --key no --table customers=c.json --key customers=email --bind out=results
    --bind orders=source --constant RATES={"EUR":1.1} --constant tag=blue`;
  expect((await json('run', 'f.js', ...options.split(/\s+/))).changes).toEqual([
    { table: 'results', id: '1', change: 'created', after: ['Zoë', 1.1, 'blue', 'z'] },
  ]);
});

test('tells of expiry, and not of a write that was taken back', async () => {
  workIn({
    'f.js': `function OnUpdate(doc, meta) {
      couchbase.upsert(dst, { id: meta.id, expiry_date: new Date(Date.now() + doc.hours * 36e5) }, doc);
      couchbase.insert(dst, { id: 'lock' + meta.id }, {});
      couchbase.delete(dst, { id: 'lock' + meta.id });
    }`,
    'd.json': [
      { _id: 'a', hours: 1 },
      { _id: 'b', hours: 9 },
    ],
  });
  expect((await json('run', 'f.js', '--data', 'd.json', '--advance', '2h')).changes).toEqual([
    { table: 'dst', id: 'a', change: 'expired' },
    { table: 'dst', id: 'b', change: 'created', after: { hours: 9 }, expiresAt: expect.any(String) },
  ]);
});

test('abridges long lists, and keeps control characters off the terminal', async () => {
  workIn({
    'f.js': 'function OnUpdate(doc, meta) { log(doc.text); dst[meta.id] = doc; }',
    'd.json': Array.from({ length: 30 }, (_, n) => ({
      id: `\x1b]0;${n}\x07`,
      text: '\x1b[2J\r\x9b1m\nnext',
    })),
  });
  const { stdout } = await tablewake('run', 'f.js', '--data', 'd.json', '--limit', '3');
  expect(stdout).toContain('… and 27 more');
  expect(stdout).toContain('\\u001b[2J\\u000d\\u009b1m\\nnext');
  expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
  const whole = await tablewake('run', 'f.js', '--data', 'd.json', '--json');
  expect(whole.stdout).not.toMatch(/[^\P{Cc}\n]/u);
  expect(JSON.parse(whole.stdout).logs).toEqual(Array(30).fill('\x1b[2J\r\x9b1m\nnext'));
});

test("calls an export's URL only if it is loopback, or when told to", async () => {
  const requests: unknown[] = [];
  const url = await serve(({ headers }, response) =>
    response.end(String(requests.push(headers.authorization))),
  );
  const calling = (hostname: string, bearer_key = 's3cret') =>
    couchbaseExport('function OnUpdate(doc, meta) { dst[meta.id] = curl("GET", api, {}).status; }', {
      curl: [{ value: 'api', hostname, auth_type: 'bearer', bearer_key }],
    });
  // The same server, by an address that the rule does not take for loopback.
  const remote = url.replace('127.0.0.1', '[::ffff:127.0.0.1]');
  workIn({
    'near.json': calling(url),
    'far.json': calling(remote),
    'masked.json': calling(url, '*****'),
    token: 'fresh\n',
    'd.json': [{ id: 'a' }],
  });
  const held = await tablewake('run', 'far.json', '--data', 'd.json');
  expect(held).toMatchObject({ stderr: expect.stringMatching(/not sent.*--allow-remote/), code: 1 });
  expect(held.stdout).toContain('CurlError');
  expect(requests).toEqual([]);

  for (const args of [
    ['near.json'],
    ['far.json', '--url', `api=${url}`],
    ['masked.json', '--secret', 'api=token'],
  ]) {
    expect(await tablewake('run', ...args, '--data', 'd.json')).toEqual({
      stdout: expect.stringContaining('Table shop.sales.copies (dst): 1 created\n  + a  200'),
      stderr: '',
      code: 0,
    });
  }
  expect(requests).toEqual(['Bearer s3cret', 'Bearer s3cret', 'Bearer fresh']);
  expect((await tablewake('run', 'far.json', '--data', 'd.json', '--allow-remote')).stderr).toBe('');
});

test('gives the same for files with a BOM, CRLF, blank lines and non-Latin text', async () => {
  const windows = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n\r\n')}`;
  const exported = JSON.stringify(couchbaseExport(`// 注文\n${COPY}`), null, 2);
  const data = '{"id":"東京","n":12345678901234567890123}\n{"id":"Ωμέγα"}\n';
  workIn({ 'e.json': exported, 'd.jsonl': data, 'e2.json': windows(exported), 'd2.jsonl': windows(data) });
  const plain = await tablewake('run', 'e.json', '--data', 'd.jsonl');
  expect(plain.stdout).toContain('+ 東京  {"id":"東京","n":12345678901234567890123}');
  expect(await tablewake('run', 'e2.json', '--data', 'd2.jsonl')).toEqual(plain);
});

test.each([
  ['a truncated file', '{"id":1}\n{"id":', [], /^d\.json, line 2/],
  ['a missing field', '{"id":1}\n{"n":2}', [], /^d\.json, line 2 .*"id" is missing/],
  ['a duplicate key', '{"id":1}\n\n{"id":"1"}', [], /^d\.json, line 3 .*duplicate key "1"/],
  ['an oversized document', `{"id":1,"x":"${'x'.repeat(410_000)}"}`, [], /^d\.json, line 1 .*400 KB/],
  ["another table's missing key", '{"n":1}', ['--table', 'dst=d.json'], /with --key dst=FIELD/],
  ['an unknown table', '[]', ['--table', 'dts=d.json'], /no table dts\. The tables are .*dst/],
  ['a key for no table', '[]', ['--key', 'dst=id'], /no --table dst=DOCS/],
  [
    'an unknown binding',
    '[]',
    ['--url', 'api=http://127.0.0.1'],
    /no binding named api\. The bindings are dst/,
  ],
  ['a constant that lost its quotes', '[]', ['--constant', 'dst={a:1}'], /single quotes/],
])('%s gets one line', async (_, data, args, message) => {
  workIn({ 'f.js': COPY, 'd.json': data });
  const result = await tablewake('run', 'f.js', '--data', 'd.json', ...args);
  expect(result).toEqual({ stdout: '', stderr: expect.stringMatching(message), code: 1 });
  expect(result.stderr.trimEnd()).not.toContain('\n');
});

test("a failed gate shows OnDeploy's logs and error", async () => {
  workIn({ 'f.js': 'function OnDeploy() { log("trying"); throw new Error("no rates"); }', 'd.json': [] });
  expect(await tablewake('run', 'f.js', '--data', 'd.json')).toEqual({
    stdout: '',
    stderr: expect.stringMatching(/^trying\nOnDeploy failed: Error: no rates/),
    code: 1,
  });
});

test("binds what a module declares, and keeps the module's console out of the JSON", async () => {
  workIn({
    'm.ts': `import { constant, defineFunction, table, writableTable } from 'tablewake';
      export default defineFunction(
        { source: table<{ n: number }>(), bindings: { out: writableTable(), factor: constant<number>() } },
        { async onUpdate({ n }, { id }, { out, factor }) {
          console.log('\\x1b[31mred');
          await out.put(id, { n: n * factor });
        } },
      );`,
    'd.json': [{ id: 'a', n: 2 }],
  });
  const args = ['run', 'm.ts', '--data', 'd.json'];
  expect((await tablewake(...args)).stderr).toContain('--constant factor=VALUE');
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [...MAIN, ...args, '--constant', 'factor=3', '--json'],
    { env: { ...process.env, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: undefined } },
  );
  expect(JSON.parse(stdout).changes).toEqual([{ table: 'out', id: 'a', change: 'created', after: { n: 6 } }]);
  expect(stderr.replace(/.* \(\d+ s\)\n/g, '')).toBe('\\u001b[31mred\n');
  expect(readdirSync('tmp').filter((name) => name.startsWith('tablewake'))).toEqual([]);
});
