import { describe, expect, test } from 'vitest';
import {
  assertScript,
  checkBindingNames,
  checkScript,
  formatFinding,
} from '../../../lib/tooling/check/check.ts';
import { UserError } from '../../../lib/core/errors.ts';

const bindings = {
  dst: { kind: 'table', access: 'rw' },
  ro: { kind: 'table', access: 'r' },
  api: { kind: 'url' },
  limits: { kind: 'constant' },
} as const;
const check = (source: string) => checkScript(source, { file: 'f.js', bindings }).map(formatFinding);
/** The body starts on line 2, and `rest` is at the top level after it. */
const handler = (body: string, rest = '') => `function OnUpdate(doc, meta) {\n${body}\n}\n${rest}`;
const only = (severity: string, line: number, text: string) => [
  expect.stringMatching(`^f.js:${line}:\\d+: ${severity}: .*${text}`),
];

test.each([
  [
    'dst[meta.id] = ro[limits[0]]; curl("GET", api); couchbase.query(ro, {}); new KVError(JSON.stringify(arguments));',
  ],
  ['log("select * from b;", `delete from b;`, /update b set a/); // select a from b;'],
  ['var select = 2, from = 3, update = select * from\nupdate\nlog(doc.select, { insert: 1 });'],
  ['var select = 1, a = select\nlog(a)'],
  ['seen = {}; seen[meta.id] = 1; for (i in doc) log(i); globalThis.other = {}; other[1];'],
  ['if (typeof missing !== "undefined") missing[meta.id] = 1;'],
  ['try {} catch (e) { var e; }'],
  ['if (doc) { function late() {} } late();'],
  ['var ro = {}; ro.a = 1; var fetch = () => 1; fetch();'],
  ['if (doc.reason === "Resume") log(couchbase.base64Encode(doc));'],
  [
    'log(RATES[doc.a], LIST.slice().sort(), tools.add(1));',
    'var RATES = { a: 1 }, LIST = [1], tools = { add: (n) => n };',
  ],
  ['out[meta.id] = doc; tables.a[meta.id] = doc;', 'const out = dst, tables = { a: dst };'],
  ['log(T);', 'const T = {}; [1].forEach((n) => { T[n] = n; }); function fill() { T.b = 2; } fill();'],
  ['', 'function OnDeploy(a) { if (a.reason === "Deploy" || a.reason === "deploy") log(1); }'],
  ['for (const n of count()) log(n);', 'function* count() { yield 1; }'],
])('finds nothing in %s %s', (body, rest) => {
  expect(check(handler(body, rest))).toEqual([]);
});

test.each([
  ['var a = ;', 'Syntax error'],
  ['let a; var a;', 'already been declared'],
  ['var select = 1; select +;', 'Syntax error'],
  ['var r = SELECT * FROM b WHERE id = $id;', 'SQL'],
  ['var r = sElEcT name,\n  age\nfrom `travel-sample`.a.b\nwhere x = "a;b";', 'SQL'],
  ['var r = SELECT *\nFROM\nb;', 'SQL'],
  ["select raw a -- it's a comment\nfrom b;", 'SQL'],
  ['for (var row of SELECT {"a": 1} FROM b) log(row);', 'SQL'],
  ['delete from `b` where a = 1;', 'SQL'],
  ['DELETE\nFROM b;', 'SQL'],
  ['UPDATE `b` USE KEYS $k\nSET a = 1;', 'SQL'],
  ['Upsert Into b (KEY, VALUE) VALUES ($k, $v);', 'SQL'],
  ['CREATE PRIMARY INDEX ON b;', 'SQL'],
  ['var r = WITH a AS (SELECT 1) SELECT a;', 'SQL'],
  ['try { N1QL("select 1"); } catch (e) {}', 'SQL.*couchbase.query'],
  ['couchbase.analyticsQuery("select 1");', 'Analytics'],
  ['couchbase.searchQuery("index", {});', 'Search'],
  ['doc.list.forEach(async (a) => { await a; });', 'synchronous'],
  ['var r = await curl("GET", api);', 'synchronous'],
  ['new Promise(() => {});', 'promises'],
  ['setTimeout(() => {}, 1);', 'createTimer'],
  ['require("fs");', 'require'],
  ['import("fs");', 'import'],
  ['import { a } from "fs";', 'import'],
  ['dts[meta.id] = doc; log(dts[meta.id]);', 'dts is used as a table'],
  ['couchbase.get(other, meta);', 'other is used as a table'],
  ['curl("GET", other);', 'other is used as a URL'],
  ['curl("GET", dst);', 'needs a URL binding'],
  ['ro[meta.id] = doc;', 'read-only'],
  ['delete ro.key;', 'read-only'],
  ['try { couchbase.upsert(ro, meta, doc); } finally {}', 'read-only'],
  ['try {} catch (e) { ro[1] = e; }', 'read-only'],
  ['count++;', 'count \\(line 4\\)', 'let count = 0;'],
  ['seen[meta.id] = 1;', 'variable seen', 'const seen = {};'],
  ['seen.add(meta.id);', 'variable seen', 'const seen = new Set();'],
  ['doc.a.forEach((a) => state.list.push(a));', 'variable state', 'const state = { list: [] };'],
  ['Object.assign(last, doc);', 'variable last', 'var last = {};'],
])('refuses %s', (body, text, rest) => {
  expect(check(handler(body, rest))).toEqual(only('error', 2, text));
});

test.each([
  ['helper();', 'helper is not defined'],
  ['log(other);', 'other is not defined'],
  ['"use strict"; total = 1;', 'Declare it'],
  ['couchbase.upsrt(dst, meta, doc);', 'does not exist'],
  ['try { other[1] = 1; } catch (e) {}', 'no binding has that name'],
  ['if (typeof window === "object") require("fs");', 'require'],
  ['try { [1].forEach((n) => { ro[n] = 1; }); } catch (e) {}', 'read-only'],
  ['function save() { ro[1] = 1; }\ntry { save(); } catch (e) {}', 'read-only'],
])('only warns of %s', (body, text) => {
  expect(check(handler(body))).toEqual(only('warning', 2, text));
});

test.each([
  'function OnDeploy(action) {\nif (action.reason === "Deploy") log(1); }',
  'function OnDeploy({ reason: why }) { switch (why) {\ncase "Resume": } }',
  'function OnDeploy(a) { const r = a?.reason; first(r); }\nfunction first(why) { return ["Deploy"].includes(why); }',
])('refuses a capitalised reason in %s', (source) => {
  expect(check(source)).toEqual(only('error', 2, 'lower case'));
});

test('reports every SQL++ statement, and checks the rest', () => {
  const found = check(handler('SELECT a\nFROM b;\nro[1] = 1;\nDELETE FROM b;'));
  expect(found).toEqual([
    ...only('error', 2, 'SQL'),
    ...only('error', 4, 'read-only'),
    ...only('error', 5, 'SQL'),
  ]);
});

describe('handlers', () => {
  test.each([
    ['', 'error', 1, 'no handler'],
    ['\nfunction onUpdate() {}', 'error', 2, 'Rename it to OnUpdate'],
    ['function outer() {\nfunction OnDelete() {} }', 'error', 2, 'top level'],
    ['function OnUpdate() {}\nfunction on_delete() {}', 'warning', 2, 'Rename it to OnDelete'],
    ['function OnUpdate() {\n', 'error', 2, 'ends too early'],
  ])('%j', (source, severity, line, text) => {
    expect(check(source)).toEqual(only(severity, line, text));
  });

  test.each(['function OnDeploy() {}', 'const OnDelete = () => {};'])('%s is enough', (source) => {
    expect(check(source)).toEqual([]);
  });
});

describe('binding names', () => {
  test.each(['my-table', '1st', '', 'class', 'Math', 'undefined', '__proto__', 'curl', 'OnUpdate'])(
    '%j is refused for a script',
    (name) => {
      expect(() => checkBindingNames('script', [name])).toThrow(`binding name "${name}"`);
      expect(() =>
        assertScript(handler(''), { file: 'f.js', bindings: { [name]: { kind: 'url' } } }),
      ).toThrow(`binding name "${name}"`);
    },
  );

  test('scripts and modules have different names taken', () => {
    expect(() => checkBindingNames('script', ['source', 'now', 'größe'])).not.toThrow();
    expect(() => checkBindingNames('module', ['curl', 'now', 'source'])).toThrow(
      /^[^\n]*"now".*\n.*"source"[^\n]*$/,
    );
  });

  test('a top-level declaration is named with its line', () => {
    expect(check(handler('', 'function api() {}'))).toEqual(only('error', 4, '"api" is taken'));
  });

  test('a bare script may use any name as a binding', () => {
    expect(checkScript(handler('any[key] = curl("GET", url);'), { file: 'f.js' })).toEqual([]);
  });
});

test('places are the same with a BOM and CRLF', () => {
  const source = 'function OnUpdate() { ro[1] = "é";\n\n  SELECT 1;\n  other[1]; }';
  const places = (text: string) =>
    checkScript(text, { file: 'f.js', bindings }).map(({ line, column }) => `${line}:${column}`);
  expect(places(source)).toEqual(['1:23', '3:3', '4:3']);
  expect(places(`\uFEFF${source.replaceAll('\n', '\r\n')}`)).toEqual(places(source));
});

test('assertScript throws all the errors at once, or returns the warnings', () => {
  const options = { file: 'f.js', bindings };
  expect(() => assertScript(handler('ro[1] = 1;\nother[1];'), options)).toThrow(/^f.js:2:1: .*\nf.js:3:1: /);
  expect(() => assertScript('', options)).toThrow(UserError);
  expect(assertScript(handler('helper();'), options)).toMatchObject([{ severity: 'warning', line: 2 }]);
});

test.each([
  ['SQL++ statements', 40_000, () => 'SELECT a FROM b WHERE c=1;\n', 40_000],
  [
    'helpers that call each other',
    25_000,
    (n: number) => `function f${n}() { f${n + 1}(); ro[1] = 1; }\n`,
    25_001,
  ],
])('checks a megabyte of %s', (_, length, line, findings) => {
  expect(check(handler('', Array.from({ length }, (_, n) => line(n)).join('')))).toHaveLength(findings);
});
