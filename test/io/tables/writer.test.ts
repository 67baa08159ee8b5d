import fc from 'fast-check';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TableError } from '../../../lib/core/errors.ts';
import { AwsError } from '../../../lib/local/aws/protocol.ts';
import type { Address } from '../../../lib/io/tables/address.ts';
import { rig } from './rig.ts';

const item = ({ id }: Address, v: number) => ({ _id: { S: id }, v: { N: String(v) } });

async function turns(count: number) {
  while (count-- > 0) await setImmediate();
}

test('writes to one item land in the order asked, whenever they become ready and whichever are withdrawn', async () => {
  const { aws, tables, address, get } = await rig();
  const landed = new Map<string, number[]>();
  aws.dynamodb.table('plain').stream!.read(({ id, json }) => {
    const v = JSON.parse(json).dynamodb.NewImage?.v.N;
    if (v) landed.set(id, [...(landed.get(id) ?? []), Number(v)]);
  });
  let requests = 0;
  aws.interceptors.add(async (_call, proceed) => {
    if (++requests % 5 === 0) throw new AwsError('ThrottlingException', 'Rate exceeded');
    return turns(requests % 3).then(proceed);
  });
  const write = fc.record({
    key: fc.nat(3),
    kind: fc.constantFrom('put', 'put', 'put', 'delete', 'withdrawn'),
    readyAfter: fc.option(fc.nat(12)),
    pause: fc.constantFrom(0, 0, 1, 5),
  });
  const property = fc.asyncProperty(fc.array(write, { maxLength: 30, size: 'max' }), async (writes) => {
    const [batch, addresses] = [tables(), [0, 1, 2, 3].map(() => address('plain'))];
    const [expected, results] = [new Map<number, object | undefined>(), [] as Promise<boolean>[]];
    for (const [v, { key, kind, readyAfter, pause }] of writes.entries()) {
      const [at, ready] = [addresses[key]!, readyAfter === null ? undefined : turns(readyAfter)];
      const value = kind === 'delete' ? undefined : item(at, v);
      const after =
        kind === 'withdrawn' ? turns(readyAfter ?? 0).then(() => Promise.reject(new Error())) : ready;
      results.push(
        batch.write(at, value, after).then(
          () => true,
          () => false,
        ),
      );
      if (kind !== 'withdrawn') {
        expected.set(key, value);
        expect(await batch.read(at)).toEqual(value);
      }
      await turns(pause);
    }
    expect(await Promise.all(results)).toEqual(writes.map(({ kind }) => kind !== 'withdrawn'));
    for (const [key, { id }] of addresses.entries()) {
      const order = landed.get(id) ?? [];
      expect(await get('plain', id)).toEqual(expected.get(key));
      expect(order).toEqual(order.toSorted((a, b) => a - b));
      expect(order.filter((v) => writes[v]!.kind === 'withdrawn')).toEqual([]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('the writes of one turn take a request for each 25 items, however many there are for each', async () => {
  const { aws, tables, address, get } = await rig();
  let requests = 0;
  aws.interceptors.add((_call, proceed) => (requests++, proceed()));
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 80 }),
    fc.integer({ min: 1, max: 4 }),
    async (items, each) => {
      const [batch, addresses] = [tables(), Array.from({ length: items }, () => address('plain'))];
      requests = 0;
      await Promise.all(
        Array.from({ length: each }, (_, v) => addresses.map((at) => batch.write(at, item(at, v)))).flat(),
      );
      expect(requests).toBe(Math.ceil(items / 25));
      for (const at of addresses) expect(await get('plain', at.id)).toEqual(item(at, each - 1));
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 10 });
});

test('an item that DynamoDB refuses fails alone, and the earlier write that it stood for is stored', async () => {
  const { tables, address, get } = await rig();
  const [batch, good, bad] = [tables(), address('plain'), address('plain')];
  const results = await Promise.allSettled([
    batch.write(good, item(good, 1)),
    batch.write(bad, item(bad, 1)),
    batch.write(bad, { ...item(bad, 2), set: { SS: [] } }),
  ]);
  expect(results).toMatchObject([
    { status: 'fulfilled' },
    { status: 'fulfilled' },
    { reason: expect.any(TableError) },
  ]);
  expect([await get('plain', good.id), await get('plain', bad.id)]).toEqual([item(good, 1), item(bad, 1)]);
});
