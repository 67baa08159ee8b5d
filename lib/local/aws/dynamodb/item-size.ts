// The engine measures items too. This is a count of its own, so that a mistake in that one shows.
import type { Attribute, Item } from '../../../core/items/item.ts';

/** What a list or a map takes besides its elements, each of which takes one byte more than its value. */
const CONTAINER_BYTES = 3;

/** The bytes that DynamoDB counts for an item: its attributes' names and values. */
export function billedSize(item: Item | undefined): number {
  let bytes = 0;
  for (const [name, value] of Object.entries(item ?? {})) bytes += Buffer.byteLength(name) + valueSize(value);
  return bytes;
}

function valueSize(value: Attribute): number {
  if (value.S !== undefined) return Buffer.byteLength(value.S);
  if (value.N !== undefined) return numberSize(value.N);
  if (value.B !== undefined) return binarySize(value.B);
  if (value.SS) return sum(value.SS, (text) => Buffer.byteLength(text));
  if (value.NS) return sum(value.NS, numberSize);
  if (value.BS) return sum(value.BS, binarySize);
  if (value.L) return CONTAINER_BYTES + value.L.length + sum(value.L, valueSize);
  if (value.M) return CONTAINER_BYTES + Object.keys(value.M).length + billedSize(value.M);
  return 1;
}

/** A number takes a byte for every two significant digits, and one more. */
function numberSize(text: string): number {
  const digits = text.replace(/e.*|\D/gi, '');
  const significant = digits.replace(/^0+|0+$/g, '');
  return Math.ceil(significant.length / 2) + 1;
}

function binarySize(base64: string): number {
  return Buffer.byteLength(base64, 'base64');
}

export function sum<T>(entries: readonly T[], amountOf: (entry: T) => number): number {
  return entries.reduce((total, entry) => total + amountOf(entry), 0);
}
