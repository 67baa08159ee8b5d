import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { constant, defineFunction, table, timer, url, writableTable } from '../../../lib/index.ts';
import { deployed, dst, start } from '../../support/simulate.ts';

test('handlers get the action, the document and its meta', async () => {
  const calls: unknown[] = [];
  const sim = await deployed({
    definition: defineFunction(
      { source: table() },
      {
        onDeploy: ({ reason, delay }) => calls.push([reason, delay >= 60_000]),
        onUpdate: (doc, meta) => calls.push([doc, { ...meta }]),
        onDelete: (meta) => calls.push([{ ...meta }]),
      },
    ),
  });
  await sim.source.put('a', { n: 1 });
  await sim.source.put('a', { n: 2 }, { expiresAt: new Date((await sim.now()).getTime() + 600_000) });
  await sim.advance(3_600_000);
  await sim.pause();
  await sim.source.put('a', { n: 3 });
  await sim.source.delete('a');
  await sim.advance(60_000);
  await sim.resume();
  await sim.settle();
  const meta = { id: 'a', key: { _id: 'a' }, eventId: expect.any(String), time: expect.any(Date) };
  expect(calls).toEqual([
    ['deploy', false],
    [{ n: 1 }, meta],
    [{ n: 2 }, { ...meta, previous: { n: 1 } }],
    [{ ...meta, previous: { n: 2 }, expired: true }],
    ['resume', true],
    [{ n: 3 }, meta],
    [{ ...meta, previous: { n: 3 }, expired: false }],
  ]);
});

test('a meta can be stored', async () => {
  const sim = await deployed({
    bindings: { dst },
    definition: defineFunction(
      { source: table(), bindings: { dst: writableTable() } },
      { onUpdate: (_doc, meta, { dst }) => dst.put(meta.id, meta) },
    ),
  });
  await sim.source.put('a', {});
  await sim.settle();
  const time = expect.stringMatching(/^\d{4}-.*\.000Z$/);
  expect(await sim.table('dst').get('a')).toMatchObject({ id: 'a', eventId: expect.any(String), time });
});

test("onDeploy reads its own writes, and a handler's unawaited write is still stored", async () => {
  const sim = await deployed({
    bindings: { dst },
    definition: defineFunction(
      { source: table(), bindings: { dst: writableTable() } },
      {
        async onDeploy(_, { dst }) {
          await dst.put('a', { n: 1 });
          await dst.put('b', (await dst.get('a', { fresh: true }))!);
          await dst.increment('b', 'n');
        },
        onUpdate: (doc, { id }, { dst }) => void dst.put(id, doc),
      },
    ),
  });
  await sim.source.put('c', { n: 3 });
  await sim.settle();
  expect(await sim.table('dst').all()).toEqual({ a: { n: 1 }, b: { n: 2 }, c: { n: 3 } });
});

test("a bundled module imports packages, and its stack traces have the source's lines", async () => {
  const entry = fileURLToPath(new URL('fixtures/failing.ts', import.meta.url));
  const sim = await deployed({ entry, bindings: { dst }, retries: 0 });
  for (const fault of ['throws', 'misuses']) await sim.source.put(fault, { fault });
  await sim.settle();
  const stacks = Object.fromEntries((await sim.failures()).map(({ id, stack }) => [id, stack]));
  expect(stacks['throws']).toMatch(/^Error: no such order\n.*check .*failing\.ts:9:.*\n.*failing\.ts:16:/);
  expect(stacks['misuses']).toMatch(/^TableError: Cannot count.*failing\.ts:18:/s);
});

const source = table();
const onUpdate = () => {};

test.each([
  ['export default defineFunction', {}, { onUpdate }, {}],
  ['needs at least one of', { source }, {}, {}],
  ['onUpdated is neither', { source }, { onUpdated: onUpdate }, {}],
  ['onUpdate must be a function', { source }, { onUpdate: 1 }, {}],
  ['later has no callback', { source, timers: { later: timer() } }, { onUpdate }, {}],
  ['cannot be named onUpdate', { source, timers: { onUpdate: timer() } }, { onUpdate }, {}],
  ['api as a URL, but none is given', { source, bindings: { api: url() } }, { onUpdate }, {}],
  [
    'as a constant, but it is given a writable',
    { source, bindings: { dst: constant() } },
    { onUpdate },
    { dst },
  ],
  [
    'given a read-only table',
    { source, bindings: { dst: writableTable() } },
    { onUpdate },
    { dst: { ...dst, access: 'r' } },
  ],
  ['does not declare it', { source }, { onUpdate }, { dst }],
  ['"log" is taken', { source, bindings: { log: table() } }, { onUpdate }, { log: dst }],
])('a definition is refused with "%s"', async (text, declaration, handlers, bindings) => {
  const definition = defineFunction(declaration as never, handlers as never);
  await expect(start({ definition, bindings: bindings as never })).rejects.toThrow(text);
});
