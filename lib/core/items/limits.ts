import { Buffer } from 'node:buffer';
import type { Attribute, Item } from './item.ts';

export const MAX_ITEM_BYTES = 400 * 1024;
/** How many writes fit in one BatchWriteItem request. */
export const MAX_BATCH_WRITES = 25;

/** What a map or a list takes up besides its elements. Each element takes one byte more than its value. */
const CONTAINER_BYTES = 3;
const MAX_DIGIT_BYTES = 20;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** The size that DynamoDB counts against its 400 KB. */
export function itemSize(item: Item): number {
  let size = 0;
  for (const name of Object.keys(item)) size += Buffer.byteLength(name) + attributeSize(item[name]!);
  return size;
}

export function attributeSize(attribute: Attribute): number {
  if (attribute.S !== undefined) return Buffer.byteLength(attribute.S);
  if (attribute.N !== undefined) return numberSize(attribute.N);
  if (attribute.M !== undefined)
    return CONTAINER_BYTES + Object.keys(attribute.M).length + itemSize(attribute.M);
  if (attribute.L !== undefined)
    return CONTAINER_BYTES + sum(attribute.L, (element) => 1 + attributeSize(element));
  if (attribute.B !== undefined) return Buffer.byteLength(attribute.B, 'base64');
  if (attribute.SS !== undefined) return sum(attribute.SS, (S) => attributeSize({ S }));
  if (attribute.NS !== undefined) return sum(attribute.NS, numberSize);
  if (attribute.BS !== undefined) return sum(attribute.BS, (B) => attributeSize({ B }));
  return 1;
}

/** A number takes one byte, and one more for every two digits. */
function numberSize(text: string): number {
  return 1 + Math.min(MAX_DIGIT_BYTES, Math.ceil(text.length / 2));
}

function sum<T>(values: T[], size: (value: T) => number): number {
  return values.reduce((total, value) => total + size(value), 0);
}

/** DynamoDB stores text as UTF-8, which has no form for half of a surrogate pair. */
export function isStorableText(text: string): boolean {
  return !LONE_SURROGATE.test(text);
}
