import { changedAttributes, sameAttribute, withoutMark } from '../../../core/items/content.ts';
import { getOwn, setOwn, type Attribute, type Item } from '../../../core/items/item.ts';

export interface Merge {
  readonly merged: Item;
  /** The attributes that cannot be merged. */
  readonly disputed: string[];
}

/**
 * A call may read an item, write it, commit early, and write it again from the same variable. If another writer has
 * changed the item in between, the call cannot simply start afresh, because its first write is stored. So the second
 * write changes only the attributes in which it differs from the first.
 *
 * Where the other writer has changed one of those too, text and booleans are taken to be replaced, and the later
 * write wins. A number or a collection was probably built on its old value, so it is disputed, and never guessed.
 */
export function mergeSecondWrite(first: Item, second: Item, current: Item): Merge {
  const changed = changedAttributes(first, second);
  const disputed = changed.filter(
    (name) =>
      !sameAttribute(getOwn(first, name), getOwn(current, name)) && !isReplacement(getOwn(second, name)),
  );
  return { merged: withAttributes(current, changed, second), disputed };
}

/** The item with these attributes as they are in `source`. */
export function withAttributes(item: Item, names: Iterable<string>, source: Item | undefined): Item {
  const result: Item = { ...withoutMark(item) };
  for (const name of names) {
    const value = source && getOwn(source, name);
    if (value) setOwn(result, name, value);
    else delete result[name];
  }
  return result;
}

/** Whether `next` has some attribute as in the record's `image`, although `current` has moved on from that. */
export function revertsToImage(image: Item | undefined, current: Item | undefined, next: Item): boolean {
  const old = withoutMark(image ?? {});
  const movedOn = changedAttributes(old, withoutMark(current ?? {}));
  return movedOn.some((name) => sameAttribute(getOwn(old, name), getOwn(next, name)));
}

function isReplacement(value: Attribute | undefined): boolean {
  return value === undefined || !(value.N ?? value.L ?? value.M ?? value.SS ?? value.NS ?? value.BS);
}
