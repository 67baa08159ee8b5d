import { withoutMark } from '../../core/items/content.ts';
import { toDocument } from '../../core/items/documents.ts';
import { addDecimals, parseNumber } from '../../core/items/exact-number.ts';
import { getOwn, RESERVED, type Item } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import type { Replacement } from './compare-and-swap.ts';
import type { BoundTable } from './table.ts';

export interface Count {
  readonly table: BoundTable;
  readonly id: string;
  readonly field: string;
  /** A decimal. */
  readonly by: string;
}

/**
 * Adds to a field of the stored item. One that is missing or has expired starts again from its key alone. The result
 * is undefined if the document is not an object, or the field not a number.
 */
export function addToCounter(
  { table, id, field, by }: Count,
  stored: Item | undefined,
  now: number,
): (Replacement & { next: Item }) | undefined {
  const live = table.live(stored, now);
  const item = live ? withoutMark(live) : keyOf(table.schema, id);
  // Only an item with the reserved attribute can hold a document that is not an object.
  const document = item[RESERVED] ? toDocument(table.schema, item, table.codec) : {};
  const isObject = document !== null && Object.getPrototypeOf(document) === Object.prototype;
  const { N: count } = getOwn(item, field) ?? { N: '0' };
  if (!isObject || count === undefined) return undefined;
  const isPlainAddition = live === stored && !stored?.[RESERVED];
  return {
    next: { ...item, [field]: { N: addDecimals(count, by) } },
    addition: isPlainAddition ? { field, by } : undefined,
  };
}

/** The total in an item that `addToCounter` has made. */
export function totalIn(item: Item | undefined, field: string): ReturnType<typeof parseNumber> {
  return parseNumber(item?.[field]?.N ?? '0');
}
