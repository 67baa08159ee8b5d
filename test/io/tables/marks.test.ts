import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { sameContent } from '../../../lib/core/items/content.ts';
import type { Item } from '../../../lib/core/items/item.ts';
import { itemSize } from '../../../lib/core/items/limits.ts';
import { MARK_BYTES, Marks } from '../../../lib/io/tables/marks.ts';
import { fields } from './items.ts';

const NOW = Date.UTC(2030, 0, 1);
const [ours, theirs] = [new Marks('ours'), new Marks('theirs')];
const item = fields.map((each): Item => ({ ...each, _id: { S: 'a' } }));
const changed = (each: Item): Item => ({ ...each, outside: { S: 'write' } });

function forAnyWrite(check: (before: Item | undefined, after: Item, marked: Item) => void) {
  const property = fc.property(fc.option(item, { nil: undefined }), item, (before, after) =>
    check(before, after, ours.stamp('write', before, after, NOW)),
  );
  fc.assert(property, { seed: 7, numRuns: 60 });
}

test('a marked write is our own, keeps its content and fits the room kept for it', () => {
  forAnyWrite((before, after, marked) => {
    expect(ours.isOwnChange(before, marked, NOW - 999)).toBe(true);
    expect(sameContent(marked, after)).toBe(true);
    expect(itemSize(marked) - itemSize(after)).toBeLessThanOrEqual(MARK_BYTES);
  });
});

// Users' tables hold these. A change that fails here needs a new version and a migration.
test('version 1 of _tablewake holds a mark', () => {
  const marks = new Marks('owner');
  const [before, after] = [1, 2].map((n): Item => ({ _id: { S: 'a' }, n: { N: String(n) } }));
  const S = 'w.1800000000000.0.qX39p4Pl3LB.origin.I3_T6_PfX02LTHSk67xx1S.WUSnk-DpHlXnhIQpnna1Ev';
  const stored = { ...after, _tablewake: { M: { v: { N: '1' }, mark: { S } } } };
  expect(marks.stamp('write', before, after!, 1_800_000_000_000, 'origin')).toEqual(stored);
  expect(marks.isOwnChange(before, stored, 1_800_000_000_000)).toBe(true);
});

test('a mark vouches for no other function, time, key, old image or new image', () => {
  forAnyWrite((before, after, marked) => {
    const verdicts = {
      function: theirs.isOwnChange(before, marked, NOW),
      time: ours.isOwnChange(before, marked, NOW + MINUTE),
      key: ours.isOwnChange(before, { ...marked, _id: { S: 'b' } }, NOW),
      oldImage: ours.isOwnChange(changed(after), marked, NOW),
      newImage: ours.isOwnChange(before, changed(marked), NOW),
      update: ours.isOwnChange(marked, changed(marked), NOW),
      updateBack: ours.isOwnChange(changed(marked), marked, NOW),
      delete: ours.isOwnChange(marked, undefined, NOW),
      recursion: ours.isOwnChange(before, ours.stamp('recurse', before, after, NOW), NOW),
    };
    expect(Object.entries(verdicts).filter(([, own]) => own)).toEqual([]);
  });
});

test('a delete is our own only just after our mark, and only of the item as it was marked', () => {
  forAnyWrite((_before, after) => {
    const doomed = ours.stamp('delete', after, after, NOW);
    expect([ours.isOwnChange(after, doomed, NOW), ours.isOwnChange(doomed, undefined, NOW)]).toEqual([
      true,
      true,
    ]);
    expect(ours.isOwnChange(doomed, undefined, NOW + MINUTE)).toBe(false);
    expect(ours.isOwnChange(changed(doomed), undefined, NOW)).toBe(false);
    expect(theirs.isOwnChange(doomed, undefined, NOW)).toBe(false);
  });
});

test('a run of own writes leads back to the last outside write, and no further', () => {
  forAnyWrite((before, after, marked) => {
    const second = ours.stamp('write', marked, { ...after, n: { N: '2' } }, NOW);
    const overOutside = ours.stamp('write', changed(second), after, NOW);
    expect([ours.leadsTo(before, second), ours.leadsTo(marked, second)]).toEqual([true, true]);
    expect([ours.leadsTo(before, overOutside), ours.leadsTo(before, changed(second))]).toEqual([
      false,
      false,
    ]);
  });
});

test('a mark that another program has mangled is no mark', () => {
  const property = fc.property(fc.string({ unit: fc.constantFrom('w', 'd', '.', '1', 'x') }), (text) => {
    const mangled = { _id: { S: 'a' }, _tablewake: { M: { mark: { S: text } } } };
    expect([ours.isOwnChange(undefined, mangled, NOW), ours.isOwnChange(mangled, undefined, NOW)]).toEqual([
      false,
      false,
    ]);
  });
  fc.assert(property, { seed: 8 });
});
