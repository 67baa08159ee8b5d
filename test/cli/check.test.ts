import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { couchbaseExport, json, tablewake, workIn } from './support.ts';

const GOOD = 'function OnUpdate(doc, meta) { dst[meta.id] = doc; }';
const QUERY = 'function OnUpdate(doc, meta) {\n  var rows = SELECT * FROM orders;\n}';

test('passes a good script, export and module', async () => {
  workIn({
    'a.js': GOOD,
    'b.json': [couchbaseExport(GOOD)],
    'c.ts': `import { defineFunction, table } from 'tablewake';
      export default defineFunction({ source: table() }, { onUpdate() {} });`,
  });
  expect(await tablewake('check', 'a.js', 'b.json', 'c.ts')).toEqual({
    stdout: 'a.js: ok\nb.json: ok\nc.ts: ok\n',
    stderr: '',
    code: 0,
  });
  expect(readdirSync('tmp')).toEqual([]);
});

test('gives each finding its line, and goes on after a file that it cannot read', async () => {
  workIn({
    'cut.json': '[{"appname": "x",\n"appcode": "fun',
    'query.json': couchbaseExport(QUERY),
    'a.js': GOOD,
  });
  const { stdout, code } = await tablewake('check', 'missing.js', 'cut.json', 'query.json', 'a.js');
  expect(code).toBe(1);
  expect(stdout.split('\n')).toEqual([
    expect.stringContaining('missing.js does not exist'),
    expect.stringMatching(/^cut\.json, line 2/),
    expect.stringMatching(/^query\.json#legacy:2:14: error: .*SQL\+\+/),
    'query.json: will not run, with 1 error',
    'a.js: ok',
    '',
  ]);
  expect(await json('check', 'query.json')).toMatchObject([
    { file: 'query.json', ok: false, findings: [{ line: 2, severity: 'error' }] },
  ]);
});

test('a warning does not fail the check', async () => {
  workIn({ 'a.js': 'function OnUpdate() { missing(); }' });
  expect(await tablewake('check', 'a.js')).toMatchObject({
    stdout: expect.stringContaining('a.js: ok, with 1 warning'),
    code: 0,
  });
});

test.each([
  [`export default defineFunction({ source: table() }, { onUpdat() {} });`, /The handler onUpdat is neither/],
  [`throw new Error('no settings'); export default 1;`, /did not load: Error: no settings/],
  [`export default defineFunction({`, /m\.ts:2:/],
])('finds what is wrong with the module %s', async (code, message) => {
  workIn({ 'm.ts': `import { defineFunction, table } from 'tablewake';\n${code}` });
  expect(await tablewake('check', 'm.ts')).toMatchObject({ stdout: expect.stringMatching(message), code: 1 });
});

test.each([
  [['check'], /missing required argument/],
  [['chek', 'a.js'], /Did you mean check/],
  [['run', 'a.js'], /--data/],
  [['run', 'a.js', '--data', 'd', '--advance', '25'], /with a unit/],
  [['run', 'a.js', '--data', 'd', '--advance', '1h 5 bananas'], /with a unit/],
  [['run', 'a.js', '--data', 'd', '--url', 'api'], /a name, "=" and a value/],
  [['dev', '--port', '70000'], /up to 65535/],
  [['pause'], /missing required argument 'name'/],
  [['list', '--local', '--region', 'eu-west-1'], /cannot be used with/],
  [['failures', 'retry', 'enrich'], /failures replay <name>/],
])('%j is bad usage', async (args, message) => {
  expect(await tablewake(...args)).toEqual({ stdout: '', stderr: expect.stringMatching(message), code: 2 });
});

test('help and the version are no errors', async () => {
  expect(await tablewake('--help')).toMatchObject({ stdout: expect.stringContaining('undeploy'), code: 0 });
  expect(await tablewake('--version')).toMatchObject({ stdout: expect.stringMatching(/^\d+\.\d+/), code: 0 });
});
