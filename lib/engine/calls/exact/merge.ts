import { TableError } from '../../../core/errors.ts';
import { sameAttribute, withoutMark } from '../../../core/items/content.ts';
import { getOwn, setOwn, type Attribute, type Item } from '../../../core/items/item.ts';
import type { Address } from '../../../io/tables/address.ts';

/**
 * A call may read an item, write it, commit early, and write it again from the same variable. If another writer has
 * changed the item in between, running the call again cannot help, because its first write is stored. So the second
 * write changes only the attributes in which it differs from the first.
 *
 * Where the other writer has changed one of those too, text and booleans are taken to be replaced, and the later
 * write wins. A number or a collection was probably built on its old value, so that is an error and not a guess.
 */
export function mergeSecondWrite({ table, id }: Address, first: Item, second: Item, current: Item): Item {
  const merged: Item = { ...withoutMark(current) };
  for (const name of new Set([...Object.keys(first), ...Object.keys(second)])) {
    const base = getOwn(first, name);
    const ours = getOwn(second, name);
    if (sameAttribute(base, ours)) continue;
    if (!sameAttribute(base, getOwn(merged, name)) && !isReplacement(ours)) {
      throw new TableError(
        `The call wrote "${name}" of ${id} in ${table.name} a second time, but another writer has changed it since the first. Read the item again before the second write.`,
      );
    }
    if (ours) setOwn(merged, name, ours);
    else delete merged[name];
  }
  return merged;
}

/** Whether `next` has some attribute as in the record's `image`, although `current` has moved on from that. */
export function revertsToImage(image: Item | undefined, current: Item | undefined, next: Item): boolean {
  const old = withoutMark(image ?? {});
  const now = withoutMark(current ?? {});
  return [...Object.keys(old), ...Object.keys(now)].some((name) => {
    const before = getOwn(old, name);
    return !sameAttribute(before, getOwn(now, name)) && sameAttribute(before, getOwn(next, name));
  });
}

function isReplacement(value: Attribute | undefined): boolean {
  return value === undefined || !(value.N ?? value.L ?? value.M ?? value.SS ?? value.NS ?? value.BS);
}
