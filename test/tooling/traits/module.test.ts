import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { afterAll, describe, expect, test } from 'vitest';
import type { BindingSpecs } from '../../../lib/core/spec/spec.ts';
import { defineFunction, table, timer, writableTable } from '../../../lib/runtimes/module/define.ts';
import { codeTraits, type CodeToAnalyse } from '../../../lib/tooling/traits/traits.ts';

const bindings: BindingSpecs = {
  t: { kind: 'table', table: 'T', access: 'rw' },
  view: { kind: 'table', table: 'T', access: 'rw' },
  other: { kind: 'table', table: 'Other', access: 'rw' },
  back: { kind: 'table', table: 'Source', access: 'rw' },
};
const DECLARATION = `{
  source: table(),
  bindings: { t: writableTable(), view: table(), other: writableTable(), back: writableTable() },
  timers: { tick: timer() },
}`;
const IMPORTS = `import { defineFunction, table, timer, writableTable } from 'tablewake';`;
/** In the order of their bindings: back, other, t. */
const ALL = ['Source', 'Other', 'T'];

const folder = mkdtempSync(join(tmpdir(), 'tablewake-traits-'));
afterAll(() => rmSync(folder, { recursive: true }));

const traitsOf = (code: CodeToAnalyse) => codeTraits({ code, bindings, sourceTable: 'Source' });

function ofText(text: string) {
  const file = join(folder, 'module.ts');
  writeFileSync(file, text);
  return traitsOf({ kind: 'module', file });
}

const ofFile = (handlers: string, before = '') =>
  ofText(`${IMPORTS} ${before}\nexport default defineFunction(${DECLARATION}, { ${handlers} });`);

function ofDefinition(handlers: string, before = '') {
  const make = runInThisContext(`(defineFunction, table, timer, writableTable) => {
    ${before}; return defineFunction(${DECLARATION}, { ${handlers} });
  }`);
  return traitsOf({ kind: 'definition', definition: make(defineFunction, table, timer, writableTable) });
}

const onUpdate = (body: string) => `async onUpdate(doc, meta, ctx) { ${body} }`;

describe.each([
  ['a file', ofFile],
  ['a definition', ofDefinition],
])('%s', (_kind, analyse) => {
  test.each([
    'onUpdate() {}',
    'onUpdate: (doc, { id }, { t }) => t.put(id, doc)',
    'onUpdate: async function (doc, meta, { t: out, other }) { await out.put(1, await other.get(1)); }',
    'onDelete({ id }, { t }) { return t.delete(id); }',
    'tick(context, { t, view, log } = {}) { log(t.query({}), view); }',
    'onDeploy(action, ctx) { return seed(ctx); }, onUpdate: (doc, meta, { t }) => t.get(1)',
    onUpdate('const { t, source } = ctx; await t.put(1, doc); await helper(source);'),
    onUpdate('await ctx.t.put(1, await ctx["other"].get(1)); ctx.log(ctx.now());'),
    onUpdate('const out = ctx?.t; await Promise.all(doc.ids.map((id) => out.put(id, doc)));'),
    onUpdate('await ctx.back.put(meta.id, doc);'),
    onUpdate('const save = ({ t }) => t.put(1, doc); await save(ctx);'),
  ])('stateless: %s', (handlers) => {
    expect(analyse(handlers).statefulTables).toEqual([]);
  });

  test.each([
    'await ctx.t.get(1);',
    'for await (const row of ctx.t.query({}));',
    'await ctx.view.get(1);',
    'await helper(ctx.view);',
    'const { view: a } = ctx; const b = a; await b?.get(1);',
    'const { t: { get } } = ctx; get(1);',
    'await ctx.t[doc.method](1);',
    'await ctx.t.get.call(ctx.t, 1);',
    'let a; a = ctx.t; a.get(1);',
    'await [ctx.t][0].get(1);',
    'await (doc ? ctx.t : ctx.source).get(1);',
    'const read = (table) => table.get(1); await read(ctx.t);',
    'function read() { return arguments[0].get(1); } await read(ctx.t);',
  ])('a read beside a plain write: %s', (body) => {
    expect(analyse(`${onUpdate(body)}, tick: (_, { t }) => t.delete(1)`).statefulTables).toEqual(['T']);
  });

  test.each(['insert', 'increment', 'update'])('%s is stateful by itself', (method) => {
    expect(analyse(onUpdate(`await ctx.t.${method}(1);`)).statefulTables).toEqual(['T']);
  });

  test('the source is the same table as a binding to it', () => {
    const traits = analyse(onUpdate('await ctx.back.put(1, await ctx.source.get(1));'));
    expect(traits.statefulTables).toEqual(['Source']);
  });

  test.each([
    'onUpdate() { return arguments[2].t.get(1); }',
    'onUpdate(...args) {}',
    'onUpdate(doc, meta, { log, ...tables }) {}',
    'onUpdate(doc, meta, { [doc.table]: table }) {}',
    'onUpdate() { return this.tick(); }',
    'onUpdate: wrap(() => {})',
    'onUpdate: (() => {}).bind(null)',
    onUpdate('await helper(ctx);'),
    onUpdate('await ctx[doc.table].get(1);'),
    onUpdate('log({ ...ctx });'),
    onUpdate('await ctx.valueOf().t.get(1);'),
    onUpdate('ctx.read = helper; await ctx.read();'),
    onUpdate('eval(doc.code);'),
  ])('every writable table: %s', (handlers) => {
    const traits = analyse(handlers, 'const wrap = (fn) => (...args) => fn(...args);');
    expect(traits).toMatchObject({ statefulTables: ALL, readsTotals: true });
  });

  test.each<[string, boolean]>([
    [onUpdate('await ctx.t.increment(1); void ctx.t.increment(2);'), false],
    [onUpdate('return ctx.t.increment(1);'), false],
    ['onUpdate: (doc, meta, { t }) => t.increment(1)', false],
    [onUpdate('ctx.log(await ctx.t.increment(1));'), true],
    [onUpdate('await ctx.t.increment(1).then(ctx.log);'), true],
    [onUpdate('const next = () => ctx.t.increment(1); ctx.log(await next());'), true],
    [onUpdate('await helper(ctx.t);'), true],
    [
      'onUpdate: async function self(doc, meta, c) { c.log(await self(0, 0, c)); return c.t.increment(1); }',
      true,
    ],
    ['async onDeploy(action, { t, log }) { log(await t.increment(1)); }', true],
  ])('totals: %s', (handlers, expected) => {
    expect(analyse(handlers).readsTotals).toBe(expected);
  });

  test.each<[string, boolean]>([
    ['ctx.log(Math.max(1), JSON.stringify(new Map()), new URL(doc.url), crypto.randomUUID());', false],
    ['console.log(process.env.STAGE, Buffer.from("a"), structuredClone(doc), doc.fetch);', false],
    ['await fetch(doc.url);', true],
    ['setTimeout(() => {});', true],
    ['require("node:net");', true],
    ['await import(doc.name);', true],
    ['globalThis.fetch(doc.url);', true],
    ['eval(doc.code);', true],
    ['Function(doc.code)();', true],
    ['(() => {}).constructor(doc.code)();', true],
    ['process.getBuiltinModule("net");', true],
    ['await client.send(doc);', true],
  ])('own clients: %s', (body, expected) => {
    expect(analyse(onUpdate(body)).mayHaveOwnClients).toBe(expected);
  });
});

describe('only in a file', () => {
  test.each<[string, boolean]>([
    [`import { createHash as a } from 'node:crypto';`, false],
    [`import a from 'assert/strict';`, false],
    [`import { TableError as a } from 'tablewake';`, false],
    [`const a = { n: 1, next() { return this.n; } };`, false],
    [`import a from './rates.json' with { type: 'json' };`, false],
    [`import a from 'node:https';`, true],
    [`import { S3Client as a } from '@aws-sdk/client-s3';`, true],
    [`import 'instrumentation'; const a = 1;`, true],
  ])('own clients: %s', (before, expected) => {
    expect(ofFile(onUpdate('ctx.log(a);'), before).mayHaveOwnClients).toBe(expected);
  });

  test('a binding is followed into the functions of another file', () => {
    writeFileSync(
      join(folder, 'helpers.ts'),
      `export const save = (table, doc) => table.put(1, doc);
      export async function onDelete(meta, ctx) { await save(ctx.other, await ctx.other.get(1)); }`,
    );
    const traits = ofFile(
      `${onUpdate('save(ctx.t, doc);')}, onDelete`,
      `import { save, onDelete } from './helpers.ts';`,
    );
    expect(traits).toMatchObject({ statefulTables: ['Other'], mayHaveOwnClients: false, readsTotals: false });
  });

  test('the definition may be put together from variables', () => {
    const traits = ofText(`import * as tw from 'tablewake';
      const shared = { source: tw.table(), bindings: { view: tw.table() } };
      const handlers = { onUpdate: (doc, meta, { source, view }) => helper(source, view) };
      const definition = tw.defineFunction({ ...shared, timers: {} }, handlers);
      export default definition;`);
    expect(traits.statefulTables).toEqual([]);
  });

  test.each([
    `export default defineFunction(${DECLARATION}, { ...common, onUpdate() {} });`,
    `const all = { onUpdate() {} }; all.onDelete = helper; export default defineFunction(${DECLARATION}, all);`,
    `const fn = defineFunction(${DECLARATION}, { onUpdate() {} }); patch(fn); export default fn;`,
    `let f = () => {}; f = helper; export default defineFunction(${DECLARATION}, { onUpdate: f });`,
    `export default wrap(defineFunction(${DECLARATION}, { onUpdate() {} }));`,
    `export default defineFunction(`,
  ])('every writable table: %s', (text) => {
    expect(ofText(`${IMPORTS} ${text}`).statefulTables).toEqual(ALL);
  });
});

test.each(['onUpdate() { return limit; }', 'onUpdate() { return this.client; }'])(
  'what a definition takes from around its handler may be a client: %s',
  (handlers) => {
    expect(ofDefinition(handlers, 'const limit = 1').mayHaveOwnClients).toBe(true);
  },
);
