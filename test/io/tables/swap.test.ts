import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { sameContent, withoutMark } from '../../../lib/core/items/content.ts';
import type { Item } from '../../../lib/core/items/item.ts';
import { conditionalWrite } from '../../../lib/io/tables/conditions.ts';
import { fields } from './items.ts';
import { rig } from './rig.ts';

const maybe = fc.option(fields, { nil: undefined });
const keyed = (id: string, item: Item | undefined) => item && { ...item, _id: { S: id } };
const unmarked = (item: Item | undefined) => item && withoutMark(item);

describe.each(['plain', 'source'])('a conditional write to %s', (table) => {
  test('makes an unchanged item of any width exactly the next', async () => {
    const { tables, address, put, get } = await rig();
    const property = fc.asyncProperty(maybe, maybe, async (before, after) => {
      const at = address(table);
      const [expected, next] = [keyed(at.id, before), keyed(at.id, after)];
      if (expected) await put(table, expected);
      expect(await tables().swap(at, expected, next)).toMatchObject({ done: true });
      expect(unmarked(await get(table, at.id))).toEqual(next);
    });
    await fc.assert(property, { seed: 3, numRuns: 40 });
  });

  test('never destroys what an outside writer has changed or added since the read', async () => {
    const { tables, address, put, get } = await rig();
    const property = fc.asyncProperty(maybe, maybe, fc.nat(320), async (before, after, which) => {
      fc.pre(!sameContent(before, after));
      const at = address(table);
      const name = Object.keys(before ?? {})[which] ?? `field ${which}`;
      const outside = keyed(at.id, { ...before, [name]: { S: 'outside' } })!;
      await put(table, outside);
      const { done, current } = await tables().swap(at, keyed(at.id, before), keyed(at.id, after));
      const stored = unmarked(await get(table, at.id));
      expect(stored).toEqual(done ? keyed(at.id, { ...after, [name]: { S: 'outside' } }) : outside);
      expect(done || sameContent(current, outside)).toBe(true);
    });
    await fc.assert(property, { seed: 4, numRuns: 40 });
  });

  test('never revives a deleted item', async () => {
    const { tables, address, get } = await rig();
    const property = fc.asyncProperty(fields, fields, async (before, after) => {
      const at = address(table);
      const result = await tables().swap(
        at,
        keyed(at.id, before),
        keyed(at.id, { ...after, extra: { N: '1' } }),
      );
      expect([result.done, await get(table, at.id)]).toEqual([false, undefined]);
    });
    await fc.assert(property, { seed: 5, numRuns: 15 });
  });
});

test("no expression outgrows DynamoDB's 4 KB", async () => {
  const at = (await rig()).address('plain');
  const property = fc.property(fields, maybe, (before, after) => {
    const { input } = conditionalWrite(at, keyed(at.id, before), keyed(at.id, after));
    for (const text of Object.values(input))
      if (typeof text === 'string') expect(text.length).toBeLessThanOrEqual(4096);
  });
  fc.assert(property, { seed: 6, numRuns: 200 });
});
