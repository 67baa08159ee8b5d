import { expect, test } from 'vitest';
import type { BindingSpecs } from '../../../lib/core/spec/spec.ts';
import { codeTraits } from '../../../lib/tooling/traits/traits.ts';

const bindings: BindingSpecs = {
  t: { kind: 'table', table: 'T', access: 'rw' },
  view: { kind: 'table', table: 'T', access: 'r' },
  other: { kind: 'table', table: 'Other', access: 'rw' },
  lookup: { kind: 'table', table: 'Lookup', access: 'r' },
  src: { kind: 'table', table: 'Source', access: 'rw' },
};
const ALL = ['Other', 'Source', 'T'];

const traitsOf = (source: string) =>
  codeTraits({ code: { kind: 'script', source }, bindings, sourceTable: 'Source' });
const onUpdate = (body: string, rest = '') => `function OnUpdate(doc, meta) { ${body} }\n${rest}`;

test.each([
  't[k] = doc;',
  'delete t[k];',
  'couchbase.upsert(t, meta, doc);',
  '[t[k], t.b] = doc; ({ a: t[k] = 1 } = doc);',
  'log(t[k], k in t, couchbase.get(t, meta), couchbase.query(t, {}), couchbase.lookupIn(t, meta, []));',
  'other[k] = t[k];',
  't[k] = lookup[k]; unknown(lookup);',
  't[k].x = 1;',
  'src[meta.id] = doc;',
  'unknown(view);',
  'var alias = t; alias[k] = doc;',
  'if (typeof t !== "undefined" && !t) t[k] = doc;',
  'function save(table) { table[k] = doc; } save(t);',
  'const save = (id, table) => { if (id) save(0, table); else table[id] = doc; }; save(k, t);',
  '(function (t) { return t[k]; })({}); t[k] = doc;',
  'class A { m() { return this; } } function B() { this.size = 1; } t[k] = new B();',
  'if (doc.constructor === Object) t[k] = doc.constructor.name + doc.eval;',
])('stateless: %s', (body) => {
  expect(traitsOf(onUpdate(body)).statefulTables).toEqual([]);
});

test.each([
  'log(t[k]);',
  'log(t.name);',
  'log(t?.[k]);',
  't[k].x = 1;',
  'delete t[k].x;',
  'log(k in t);',
  'log(view[k]);',
  'unknown(view);',
  'couchbase.get(t, meta);',
  'couchbase["query"](view, {});',
  'couchbase.lookupIn(t, meta, []);',
  'const { a } = t;',
  'const { [k]: a = 1 } = view;',
  'log({ ...t });',
  'Reflect.get(t, k);',
  'var a = t, b = a; log(b[k]);',
  'var a; a = t;',
  'log((doc ? t : lookup)[k]);',
  'log((0, t)[k]);',
  '[t].map((table) => table[k]);',
  'log({ t });',
  'function table() { return t; }',
  'function read(table = t) { return table[k]; }',
  'function read(table) { return table[k]; } read(t);',
  'function read({ a }) {} read(t);',
  'function read() { return arguments[0][k]; } read(t);',
  'function read(table) { var a; table = 0; return arguments[0][k]; } read(t);',
  'function read(...tables) { return tables[0][k]; } read(t);',
  'function read(a, b) { return b[k]; } read(...doc, t);',
  'function read(table) {} read = doc.f; read(t);',
  'function read(table) {} { function read(table) { return table[k]; } } read(t);',
  'function read(table) { return table[k]; } read.call(null, t);',
  'const { get } = couchbase; get(t, meta);',
  'couchbase[doc.method](t, meta);',
  'var couchbase = doc; couchbase.upsert(t, meta);',
  'couchbase.upsert = couchbase.get; couchbase.upsert(t, meta);',
])('a read beside a plain write: %s', (body) => {
  expect(traitsOf(onUpdate(body, 'function OnDelete(meta) { delete t[meta.id]; }')).statefulTables).toEqual([
    'T',
  ]);
});

test.each([
  't[k] += 1;',
  't[k]++;',
  't[k] ??= doc;',
  'unknown(t);',
  ...['insert', 'replace', 'delete', 'touch', 'increment', 'decrement', 'mutateIn'].map(
    (name) => `couchbase.${name}(t, meta);`,
  ),
])('stateful by itself: %s', (body) => {
  expect(traitsOf(onUpdate(body)).statefulTables).toEqual(['T']);
});

test.each([
  onUpdate('eval(doc.code);'),
  onUpdate('new Function(doc.code)();'),
  onUpdate('(() => {}).constructor(doc.code)();'),
  onUpdate('with (doc) log(a);'),
  onUpdate('globalThis[doc.table][k];'),
  onUpdate('this[doc.table][k];'),
  onUpdate('this.t[k];'),
  onUpdate('this.valueOf().t[k];'),
  onUpdate('', 'var self = this;'),
  onUpdate('', 'function OnDeploy() { createTimer(arguments.callee); }'),
])('every writable table: %s', (source) => {
  expect(traitsOf(source)).toEqual({
    statefulTables: ALL,
    mayHaveOwnClients: false,
    readsTotals: true,
    usesWholeDocument: true,
  });
});

test('a write-back reads the item in a script that mentions xattrs', () => {
  expect(traitsOf(onUpdate('src[k] = t[k] = meta.xattrs;')).statefulTables).toEqual(['Source']);
});

test.each<[string, string[]]>([
  ['function OnDeploy() { t.a = 1; couchbase.insert(other, {}); unknown(src); }', []],
  ['function OnDeploy() { a(); } function a() { b(); } var b = function () { t.a = 1; a(); };', []],
  ['function OnDeploy() { [1].forEach(function (n) { t[n] = n; }); }', []],
  ['var alias = t; function OnDeploy() { alias.a = 1; }', []],
  ['function OnDeploy() { save(t); } function OnDelete() { save(other); } function save(x) { x.a = 1; }', []],
  ['function OnDeploy() { seed(); } function OnDelete() { seed(); } function seed() { t.a = 1; }', ['T']],
  [
    'function OnDeploy() { createTimer(tick); } function tick() { seed(); } function seed() { t.a = 1; }',
    ['T'],
  ],
  ['function OnDeploy() { t.a = 1; createTimer(OnDeploy); }', ['T']],
  ['var OnDeploy = function self() { t.a = 1; createTimer(self); };', ['T']],
  ['function OnDeploy() { OnDelete(); } function OnDelete() { t.a = 1; }', ['T']],
  ['function OnDeploy() { t.a = 1; } var OnDelete = OnDeploy;', ['T']],
  ['function OnDeploy() {} function formerTimer() { t.a = 1; }', ['T']],
])('beside a read in OnUpdate: %s', (rest, expected) => {
  expect(traitsOf(onUpdate('log(t[k]);', rest)).statefulTables).toEqual(expected);
});

test.each<[string, boolean]>([
  ['t[k] = view[k]; unknown(view);', false],
  ['couchbase.increment(t, meta); couchbase.decrement(t, meta);', false],
  ['doc.a && couchbase.increment(t, meta);', false],
  ['function count(table) { couchbase.increment(table, meta); } count(t);', false],
  ['log(couchbase.increment(t, meta));', true],
  ['if (couchbase.decrement(t, meta).success) log(1);', true],
  ['couchbase.increment(t, meta) && log(1);', true],
  ['function next() { return couchbase.increment(t, meta); }', true],
  ['const { increment } = couchbase; increment(t, meta);', true],
])('totals: %s', (body, expected) => {
  expect(traitsOf(onUpdate(body)).readsTotals).toBe(expected);
});

test('a total that only OnDeploy reads counts too', () => {
  const traits = traitsOf('function OnDeploy() { log(couchbase.increment(t, { id: 1 })); }');
  expect(traits).toMatchObject({ statefulTables: [], readsTotals: true });
});

test.each([
  ['log(meta.id);', false],
  ['if (doc.type) log(doc.lines[0]); var { a, b } = doc;', false],
  ['src[meta.id] = doc;', true],
  ['src[meta.id] = { ...doc, seen: true };', true],
  ['var { a, ...rest } = doc;', true],
  ['var alias = doc; src[meta.id] = Object.assign({}, alias);', true],
  ['src[meta.id] = arguments[0];', true],
])('whether %s uses the whole document', (body, expected) => {
  expect(traitsOf(onUpdate(body)).usesWholeDocument).toBe(expected);
});
