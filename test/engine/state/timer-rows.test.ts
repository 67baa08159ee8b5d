import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digest } from '../../../lib/core/items/content.ts';
import type { Item } from '../../../lib/core/items/item.ts';
import { row } from '../../../lib/engine/state/rows.ts';
import { firingOf, timerPk, timerRow } from '../../../lib/engine/state/timer-rows.ts';

// Users' state tables hold these. A change that fails here needs a new version and a migration.
test('version 1 of the state table holds a timer', () => {
  const timer = { callback: 'Remind', reference: 'order "1"', due: 1_800_000_000_000, context: '{"id":1}' };
  const stored = {
    pk: { S: 'timer#hUSLTdlCl4UvWzY_y0f3BZ' },
    sk: { S: '-' },
    v: { N: '1' },
    shard: { N: '0' },
    due: { N: '1800000000000' },
    token: { S: 'any text' },
    timer: { S: '{"callback":"Remind","reference":"order \\"1\\"","due":1800000000000}' },
    context: { S: '{"id":1}' },
  };
  const written = timerRow(timerPk(timer.callback, timer.reference), timer);
  expect(written).toEqual({ ...stored, token: { S: expect.any(String) } });
  expect(firingOf(stored)).toEqual({ kind: 'timer', eventId: 'any text', ...timer });
});

test('a timer of any text is a row like the others, reads back, and has a token of its own', () => {
  const text = fc.string({
    unit: fc.oneof(
      fc.constantFrom('"', '\\', '\n', '\0', '\ud800', '\udc00', '\u2028', 'é'),
      fc.string({ unit: 'binary', maxLength: 1 }),
    ),
  });
  const context = fc.option(
    text.map((value) => JSON.stringify({ value })),
    { nil: undefined },
  );
  const tokens = new Set<string>();
  fc.assert(
    fc.property(fc.record({ callback: text, reference: text, due: fc.maxSafeNat(), context }), (timer) => {
      const pk = timerPk(timer.callback, timer.reference);
      expect(pk).toBe(`timer#${digest(JSON.stringify([timer.callback, timer.reference]))}`);
      for (const written of [timerRow(pk, timer), timerRow(pk, timer)]) {
        const item = JSON.parse(Buffer.from(JSON.stringify(written)).toString()) as Item;
        expect(item).toMatchObject(row({ pk }, {}));
        expect(firingOf(item)).toMatchObject(timer);
        tokens.add(firingOf(item).eventId);
      }
    }),
    { seed: 5, numRuns: 300 },
  );
  expect(tokens.size).toBe(600);
});
