import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Trigger } from '../../../lib/core/trigger.ts';
import type { Attribute, Item } from '../../../lib/core/items/item.ts';
import { pack, Unpacker } from '../../../lib/runtimes/script/packed.ts';
import { attribute as shallow } from '../../io/tables/items.ts';

const name = fc.oneof(fc.constantFrom('', '0', 'S', '__proto__', 'constructor'), fc.string());
const { item } = fc.letrec<{ item: Item; attribute: Attribute }>((tie) => ({
  item: fc.array(fc.tuple(name, tie('attribute')), { maxLength: 4 }).map(Object.fromEntries<Attribute>),
  attribute: fc.oneof(
    { maxDepth: 3 },
    shallow,
    fc.constant({ BOOL: false }),
    tie('item').map((M) => ({ M })),
    fc.array(tie('attribute'), { maxLength: 3 }).map((L) => ({ L })),
  ),
}));
const maybe = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined });

const trigger: fc.Arbitrary<Trigger> = fc.oneof(
  fc.record({
    kind: fc.constant('change' as const),
    eventId: fc.string(),
    source: fc.string(),
    id: fc.string({ unit: 'binary' }),
    time: fc.maxSafeNat(),
    expired: maybe(fc.constant(true)),
    item: maybe(item),
    previous: maybe(item),
    recreated: maybe(item),
  }),
  fc.record({
    kind: fc.constant('timer' as const),
    eventId: fc.string(),
    callback: fc.string(),
    reference: fc.string(),
    due: fc.maxSafeNat(),
  }),
);

function cross(triggers: Trigger[], withPrevious: boolean) {
  const unpacker = new Unpacker(structuredClone(pack(triggers, withPrevious)));
  return triggers.map(() => unpacker.trigger());
}

test('triggers cross to a thread whole, with their attributes in order', () => {
  fc.assert(
    fc.property(fc.array(trigger, { maxLength: 5 }), (triggers) => {
      expect(JSON.stringify(cross(triggers, true))).toBe(JSON.stringify(triggers));
    }),
    { seed: 5, numRuns: 300 },
  );
});

test("an update's old image can be left behind, but never a delete's", () => {
  const deletion = {
    kind: 'change',
    eventId: 'e',
    source: 's',
    id: 'a',
    time: 0,
    previous: { n: { N: '1' } },
  } as const;
  const update = { ...deletion, item: { n: { N: '2' } } };
  expect(cross([update, deletion], false)).toEqual([{ ...update, previous: undefined }, deletion]);
});
