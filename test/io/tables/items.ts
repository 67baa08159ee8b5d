import fc from 'fast-check';
import type { Attribute, Item } from '../../../lib/core/items/item.ts';

const scalar: fc.Arbitrary<Attribute> = fc.oneof(
  fc.string({ maxLength: 4 }).map((S) => ({ S })),
  fc.bigInt({ min: -(10n ** 37n), max: 10n ** 37n }).map((n) => ({ N: String(n) })),
  fc.constantFrom<Attribute>(
    { BOOL: true },
    { NULL: true },
    { B: 'AAE=' },
    { SS: ['a', 'b'] },
    { NS: ['1', '2'] },
  ),
);

export const attribute: fc.Arbitrary<Attribute> = fc.oneof(
  scalar,
  fc.array(scalar, { maxLength: 2 }).map((L) => ({ L })),
  scalar.map((inner) => ({ M: { inner } })),
);

/** Attributes without a key. Names are reserved words or have dots, and some items are wider than a condition. */
export const fields: fc.Arbitrary<Item> = fc
  .tuple(
    fc.constantFrom(0, 2, 5, 128, 131, 300),
    fc.array(attribute, { minLength: 1, maxLength: 5 }),
    fc.nat(2),
  )
  .map(([width, values, first]) =>
    Object.fromEntries(
      Array.from({ length: width }, (_, index) => [
        ['size', 'a.b', '#0'][first + index] ?? `field ${first + index}`,
        values[index % values.length]!,
      ]),
    ),
  );
