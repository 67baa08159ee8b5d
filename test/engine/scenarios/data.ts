import { expect } from 'vitest';
import { HOUR } from '../../../lib/core/clock.ts';
import { send } from '../../support/requests.ts';
import type { Case } from './case.ts';

const everyType = {
  text: { S: 'é😀' },
  empty: { S: '' },
  long: { N: '12345678901234567890123456789012345678' },
  fine: { N: '0.12345678901234567890123456789012345678' },
  unsafe: { N: '9007199254740993' },
  bytes: { B: 'AAH/' },
  yes: { BOOL: true },
  nothing: { NULL: true },
  strings: { SS: ['a', 'b'] },
  numbers: { NS: ['1', '99999999999999999999999999999999999999'] },
  blobs: { BS: ['/w==', 'AA=='] },
  nested: { M: { list: { L: [{ N: '18446744073709551617' }, { SS: ['x'] }, { B: 'AQ==' }] } } },
};

export const data: Case[] = [
  {
    name: 'every type survives a write-back, a copy from the stream and a copy from a read',
    script: `function OnUpdate(doc, meta) {
      var read = src[meta.id];
      doc.touched = read.touched = true;
      dst.a = doc; aux.a = read; src.a = doc;
    }`,
    module: {
      async onUpdate(doc, { id }, { source, dst, aux }) {
        const read = await source.get(id);
        doc.touched = read.touched = true;
        await Promise.all([dst.put(id, doc), aux.put(id, read), source.put(id, doc)]);
      },
    },
    async run({ sim }) {
      await sim.deploy();
      const Key = { _id: { S: 'a' } };
      await send(sim, 'PutItem', { Item: { ...Key, ...everyType } });
      await sim.settle();
      expect(await sim.failures()).toEqual([]);
      for (const TableName of ['source', 'dst', 'aux']) {
        const { _tablewake, ...item } = (await send(sim, 'GetItem', { TableName, Key }))['Item'] as Record<
          string,
          object
        >;
        expect(item).toEqual({ ...Key, ...everyType, touched: { BOOL: true } });
      }
    },
  },
  {
    name: 'undefined and dates are stored as JSON would have them',
    script: `function OnUpdate(doc, meta) { dst[meta.id] = { a: undefined, d: new Date(0) }; }`,
    module: { onUpdate: (_doc, { id }, { dst }) => dst.put(id, { a: undefined, d: new Date(0) }) },
    async run({ sim, write, dst }) {
      await sim.deploy();
      await write({ a: {} });
      expect(await dst()).toStrictEqual({ a: { d: '1970-01-01T00:00:00.000Z' } });
    },
  },
  {
    name: "a TTL removal is expired, and a user's delete of an expired item is not",
    options: { faults: { ttlLag: 5 * HOUR } },
    script: `function OnDelete(meta, options) { log(meta.id, options.expired, meta.previous.v); }`,
    module: { onDelete: ({ id, expired, previous }, { log }) => log(id, expired, previous.v) },
    async run({ sim }) {
      await sim.deploy();
      const expiresAt = new Date((await sim.now()).getTime() + HOUR);
      for (const id of ['ttl', 'user']) await sim.source.put(id, { v: 1 }, { expiresAt });
      await sim.advance(2 * HOUR);
      await sim.source.delete('user');
      await sim.advance(5 * HOUR);
      expect(await sim.logs()).toEqual(['user false 1', 'ttl true 1']);
    },
  },
  {
    name: 'an item that is too large throws at the call, and sinks no other write',
    script: `function OnUpdate(doc, meta) {
      try { dst[meta.id] = { text: 'x'.repeat(doc.size) }; } catch (e) { log(e.message); }
    }`,
    module: {
      onUpdate: ({ size }, { id }, { dst, log }) =>
        dst.put(id, { text: 'x'.repeat(size) }).catch((error: Error) => log(error.message)),
    },
    async run({ sim, write, dst }) {
      await sim.deploy();
      await write({ a: { size: 1 }, b: { size: 410_000 }, c: { size: 2 } });
      expect(await dst()).toEqual({ a: { text: 'x' }, c: { text: 'xx' } });
      expect(await sim.logs()).toEqual([expect.stringContaining('too large')]);
    },
  },
];
