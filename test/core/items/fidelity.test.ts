import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { describe, expect, test } from 'vitest';
import { defineFunction, ExactNumber, timer, writableTable } from '../../../lib/index.ts';
import { deployed, dst, src } from '../../support/simulate.ts';
import { sdk } from './sdk.ts';

const LONG = '12345678901234567890123456789012345678';
const bytes = (...values: number[]) => new Uint8Array(values);
const scalars: Record<string, AttributeValue> = {
  text: { S: '日本 😀' },
  empty: { S: '' },
  long: { N: LONG },
  fraction: { N: `-0.${LONG}` },
  unsafe: { N: '9007199254740993' },
  plain: { N: '1.5' },
  zero: { N: '0' },
  yes: { BOOL: true },
  nothing: { NULL: true },
  binary: { B: bytes(0, 255) },
  strings: { SS: ['a', 'b'] },
  numbers: { NS: ['2', LONG] },
  binaries: { BS: [bytes(1), bytes(2)] },
  list: { L: [{ S: 'a' }, { S: 'b' }] },
  none: { L: [] },
};
const everyType = { ...scalars, map: { M: scalars }, nested: { L: Object.values(scalars) } };

type Doc = Record<string, unknown>;
const runtimes = {
  script: {
    bindings: { src, dst },
    script: `function OnUpdate(doc, meta) {
      src[meta.id] = { ...doc, changed: true };
      dst[meta.id] = doc;
      dst.read = dst[meta.id];
      couchbase.mutateIn(dst, { id: meta.id }, [couchbase.MutateInSpec.upsert('changed', true)]);
      createTimer(later, new Date(0), null, { long: doc.long });
    }
    function later(context) { dst.timer = context; }`,
  },
  module: {
    bindings: { dst },
    definition: defineFunction(
      { source: writableTable(), bindings: { dst: writableTable() }, timers: { later: timer<Doc>() } },
      {
        async onUpdate(doc, { id }, { source, dst, createTimer }) {
          await source.put(id, { ...doc, changed: true });
          await dst.put(id, doc);
          await dst.put('read', (await dst.get(id))!);
          await dst.update(id, (current) => ({ ...current, changed: true }));
          await createTimer('later', new Date(0), null, { long: doc['long'] });
        },
        later: (context, { dst }) => dst.put('timer', context),
      },
    ),
  },
};

test.each(['script', 'module'] as const)(
  'what a %s leaves alone keeps its type and every digit',
  async (runtime) => {
    const sim = await deployed(runtimes[runtime]);
    const client = sdk(sim);
    await client.putItem({ TableName: 'source', Item: { _id: { S: 'a' }, ...everyType } });
    await sim.advance(2000);
    const stored = async (TableName: string, id: string) => {
      const { _id, ...rest } = (await client.getItem({ TableName, Key: { _id: { S: id } } })).Item!;
      return rest;
    };
    const changed = { ...everyType, changed: { BOOL: true } };
    expect(await sim.failures()).toEqual([]);
    expect(await stored('source', 'a')).toEqual({ ...changed, _tablewake: expect.anything() });
    expect(await stored('dst', 'a')).toEqual(changed);
    expect(await stored('dst', 'read')).toEqual(everyType);
    expect(await stored('dst', 'timer')).toEqual({ long: { N: LONG } });
  },
);

describe('the types that JSON lacks', () => {
  test('in a script, a set is a sorted array that stays a set while it can', async () => {
    const sim = await deployed({
      bindings: { dst },
      script: `function OnUpdate(doc, meta) {
        log(crc64(doc), doc, JSON.stringify([doc.long], null, 0), doc.long > 1e37);
        doc.strings.push('c', 'a');
        doc.numbers.push('mixed');
        dst.out = doc;
      }`,
    });
    const client = sdk(sim);
    const long = { N: LONG };
    const items = [
      { long, strings: { SS: ['b', 'a'] }, numbers: { NS: ['10', '9'] } },
      { numbers: { NS: ['9', '10'] }, strings: { SS: ['a', 'b'] }, long },
    ];
    for (const [n, item] of items.entries())
      await client.putItem({ TableName: 'source', Item: { _id: { S: `${n}` }, ...item } });
    await sim.settle();
    const [first, second] = await sim.logs();
    expect(first!.slice(0, 16)).toBe(second!.slice(0, 16));
    expect(first).toContain(`"long":${LONG}`);
    expect(first).toContain(` [${LONG}] true`);
    expect((await client.getItem({ TableName: 'dst', Key: { _id: { S: 'out' } } })).Item).toMatchObject({
      strings: { SS: ['a', 'b', 'c'] },
      numbers: { L: [{ N: '9' }, { N: '10' }, { S: 'mixed' }] },
    });
  });

  test('in a module they are Set, Uint8Array and ExactNumber', async () => {
    const seen: Doc[] = [];
    const sim = await deployed({
      definition: defineFunction({ source: writableTable() }, { onUpdate: (doc) => seen.push(doc) }),
    });
    await sdk(sim).putItem({ TableName: 'source', Item: { _id: { S: 'a' }, ...scalars } });
    await sim.settle();
    const { long, plain, binary, strings, binaries } = seen[0]!;
    expect([long instanceof ExactNumber, String(long), plain]).toEqual([true, LONG, 1.5]);
    expect([binary, strings, binaries]).toStrictEqual([
      bytes(0, 255),
      new Set(['a', 'b']),
      new Set([bytes(1), bytes(2)]),
    ]);
  });
});
