import { dirname } from 'node:path';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkExport } from '../../../lib/tooling/load/check-export.ts';
import { loadEntry, pickFunction, type ExportEntry } from '../../../lib/tooling/load/entry.ts';
import { keyspaceName } from '../../../lib/tooling/load/export.ts';
import { fileOf, savedAs } from '../../support/files.ts';

const appcode = 'function OnUpdate(doc, meta) {\n  dst[meta.id] = "東京";\n}';
const exported = (depcfg = {}, rest = {}) => ({
  appname: 'copy',
  appcode,
  depcfg: {
    source_bucket: 'shop',
    buckets: [{ alias: 'dst', bucket_name: 'shop', scope_name: 'eu', collection_name: 'out' }],
    ...depcfg,
  },
  ...rest,
});
const load = (json: unknown) => loadEntry(fileOf('f.json', JSON.stringify(json, null, 2))) as ExportEntry;
const one = (depcfg = {}, rest = {}) => pickFunction(load(exported(depcfg, rest)));
const constant = (literal: string) => one({ constants: [{ value: 'c', literal }] }).constants.c;

describe('loadEntry', () => {
  test.each([
    ['a.ts', '', 'module'],
    ['a.mjs', '', 'module'],
    ['a.js', 'export default f(;', 'module'],
    ['a.js', 'const a = 1; export { a as default };', 'module'],
    ['a.js', '// export default\nlog("export default"); switch (a) { case 1: a.export\ndefault: }', 'script'],
    ['a.js', 'function OnUpdate( "', 'script'],
    ['A.JSON', JSON.stringify(exported()), 'export'],
  ])('%s with %j is a %s', (name, content, kind) => {
    expect(loadEntry(fileOf(name, content)).kind).toBe(kind);
  });

  test.each(savedAs)('reads files saved as %s', (_, save) => {
    expect(loadEntry(fileOf('f.js', save(appcode)))).toMatchObject({ source: appcode });
    expect(loadEntry(fileOf('f.json', save(`\n${JSON.stringify([exported()], null, 2)}\n\n`)))).toMatchObject(
      { functions: [one()] },
    );
  });

  test('names a missing file and a folder', () => {
    const file = fileOf('f.js', '');
    expect(() => loadEntry(`${file}x`)).toThrow(/f.jsx does not exist/);
    expect(() => loadEntry(dirname(file))).toThrow(/is a folder/);
  });
});

describe('an export', () => {
  test("has Couchbase's defaults", () => {
    const { keyspace, tables, settings, urls } = one({ source_scope: '', curl: null });
    expect([keyspaceName(keyspace), keyspaceName(tables.dst!.keyspace), tables.dst!.access]).toEqual([
      'shop._default._default',
      'shop.eu.out',
      'rw',
    ]);
    expect([settings, urls]).toEqual([{ feedBoundary: 'everything' }, {}]);
  });

  test('brings its settings', () => {
    const settings = {
      dcp_stream_boundary: 'from_now',
      execution_timeout: 5,
      on_deploy_timeout: 7,
      timer_context_size: 99,
      curl_max_allowed_resp_size: 2,
      worker_count: 3,
    };
    expect(one({}, { settings }).settings).toEqual({
      feedBoundary: 'from_now',
      timeoutMs: 5000,
      onDeployTimeoutMs: 7000,
      timerContextBytes: 99,
      maxResponseBytes: 2 << 20,
    });
  });

  test.each([
    [undefined, true],
    [[], false],
    [['// first', '"use strict"'], true],
  ])('with the headers %j, strict mode is %s', (handler_headers, strict) => {
    const { source } = one(
      {},
      { appcode: 'function isStrict() { return !this; }', settings: { handler_headers } },
    );
    expect(runInNewContext(`${source}\nisStrict()`)).toBe(strict);
  });

  test('runs headers before footers, and keeps the lines of appcode', () => {
    const settings = { handler_headers: ['var a = 1 // one', 'a += 1'], handler_footers: ['a *= 10'] };
    const { source } = one({}, { settings });
    expect(runInNewContext(`${source}\na`)).toBe(20);
    expect(source.split('\n')[1]).toContain('dst[meta.id]');
  });

  test.each([
    [{ auth_type: 'bearer', bearer_key: 'hunter2' }, 'bearer', 'hunter2'],
    [{ auth_type: 'bearer', bearer_key: '*****' }, 'bearer', undefined],
    [
      { auth_type: 'digest', username: 'ann', password: 'hunter2' },
      'digest',
      '{"username":"ann","password":"hunter2"}',
    ],
    [{ auth_type: 'basic', username: 'ann', password: '*****' }, 'basic', undefined],
    [{ hostname: 'http://ann:hunter2%40@127.0.0.1/v1' }, 'basic', '{"username":"ann","password":"hunter2@"}'],
    [{ auth_type: 'no-auth', password: 'hunter2' }, undefined, undefined],
  ])('never prints the credentials of %j', (fields, scheme, secret) => {
    const fn = one({
      curl: [{ value: 'api', hostname: 'http://127.0.0.1/v1', allow_cookies: true, ...fields }],
    });
    const { url, cookies, auth } = fn.urls.api!;
    expect([url, cookies, auth?.scheme, auth?.secretValue]).toEqual([
      'http://127.0.0.1/v1',
      true,
      scheme,
      secret,
    ]);
    expect(JSON.stringify(fn) + inspect(fn, { depth: null })).not.toContain('hunter2');
  });

  test('has constants written in JavaScript or JSON', () => {
    expect(constant("{ a: [-0x10, 'b', `c`], 1: null, }; // note")).toEqual({ a: [-16, 'b', 'c'], 1: null });
    const property = fc.property(
      fc.json({ stringUnit: 'binary' }),
      (json) => JSON.stringify(constant(json)) === json,
    );
    fc.assert(property, { seed: 1, numRuns: 50 });
  });

  test.each(['', 'text', '1 + 1', 'f()', '1; f()', '1, b = 2', '/a/', '{ get a() {} }', '[...[]]', '`${1}`'])(
    'refuses the constant %j',
    (literal) => {
      expect(() => constant(literal)).toThrow(
        /f.json, line 1 \(function "copy"\): the constant "c" is not a literal/,
      );
    },
  );

  test.each([
    [[], /has no function in it/],
    [{ name: 'package' }, /appname is missing; appcode is missing; depcfg is missing/],
    [
      [exported(), exported({ buckets: [{ alias: 'a' }] })],
      /line 17 .*depcfg.buckets\[0\].bucket_name is missing/,
    ],
    [exported({ curl: [{ value: 'api', hostname: 'ftp://127.0.0.1' }] }), /hostname is wrong/],
    [exported({ constants: [{ value: 'dst', literal: '1' }] }), /two bindings have the alias "dst"/],
    [
      exported({}, { settings: { execution_timeout: '5' } }),
      /settings.execution_timeout is wrong \(expected number/,
    ],
  ])('refuses bad content (%#)', (json, message) => {
    expect(() => load(json)).toThrow(message);
  });

  test('refuses broken JSON without quoting it', () => {
    expect(() => loadEntry(fileOf('f.json', '{\n"password" "hunter2"}'))).toThrow(
      /f.json, line 2 (?!.*hunter2)/,
    );
    expect(() => loadEntry(fileOf('f.json', '[{\n"appname": "a'))).toThrow(/line 2 .*truncated/);
  });

  test('of several functions needs a name', () => {
    const entry = load([exported(), exported({}, { appname: 'other' })]);
    expect(pickFunction(entry, 'other').name).toBe('other');
    expect(() => pickFunction(entry)).toThrow('Name one of "copy", "other"');
    expect(() => pickFunction(entry, 'x')).toThrow('no function named "x". It has "copy", "other"');
  });

  test('is checked with its own bindings, and for wildcards', () => {
    expect(checkExport('f.json', one())).toEqual([]);
    const fn = one(
      { source_collection: '*', buckets: [{ alias: 'dst', bucket_name: 'b', scope_name: '*' }] },
      { appcode: 'function OnUpdate() { other[1];\n dst[1]; }' },
    );
    expect(checkExport('f.json', fn)).toMatchObject([
      {
        file: 'f.json#copy',
        line: 1,
        column: 1,
        message: expect.stringContaining('wildcard keyspace shop._default.*'),
      },
      { line: 1, column: 23, message: expect.stringContaining('other') },
      { line: 2, column: 2, message: expect.stringContaining('wildcard keyspace b.*._default') },
    ]);
  });
});
