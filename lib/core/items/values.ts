import { Buffer } from 'node:buffer';
import { compareDecimals, parseNumber } from './exact-number.ts';
import { setOwn, type Attribute, type Item } from './item.ts';

/** How a face presents the two DynamoDB types that JSON lacks. */
export interface ValueCodec {
  set(members: unknown[]): unknown;
  binary(bytes: Uint8Array<ArrayBuffer>): unknown;
}

/** As in the AWS SDK's DocumentClient. */
export const moduleCodec: ValueCodec = { set: (members) => new Set(members), binary: (bytes) => bytes };

const arraysFromSets = new WeakSet<object>();

/** Scripts know only JSON and ArrayBuffer, so a set is an array that remembers what it was. */
export const scriptCodec: ValueCodec = {
  set(members) {
    arraysFromSets.add(members);
    return members;
  },
  binary: (bytes) => bytes.buffer,
};

export function isArrayFromSet(array: unknown[]): boolean {
  return arraysFromSets.has(array);
}

export function decode(attribute: Attribute, codec: ValueCodec): unknown {
  if (attribute.S !== undefined) return attribute.S;
  if (attribute.N !== undefined) return parseNumber(attribute.N);
  if (attribute.M !== undefined) return decodeFields(attribute.M, codec);
  if (attribute.BOOL !== undefined) return attribute.BOOL;
  if (attribute.L !== undefined) return attribute.L.map((element) => decode(element, codec));
  if (attribute.B !== undefined) return decodeBinary(attribute.B, codec);
  // Sorted, so that one item gives one document in whatever order DynamoDB returns a set.
  if (attribute.SS !== undefined) return codec.set(attribute.SS.toSorted());
  if (attribute.NS !== undefined) return codec.set(attribute.NS.toSorted(compareDecimals).map(parseNumber));
  if (attribute.BS !== undefined)
    return codec.set(attribute.BS.toSorted().map((text) => decodeBinary(text, codec)));
  return null;
}

function decodeFields(item: Item, codec: ValueCodec): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const name of Object.keys(item)) setOwn(fields, name, decode(item[name]!, codec));
  return fields;
}

function decodeBinary(base64: string, codec: ValueCodec): unknown {
  // The copy matters: a small Buffer is a window on a pool that holds other people's bytes.
  return codec.binary(new Uint8Array(Buffer.from(base64, 'base64')));
}

export function bytesOf(value: unknown): Buffer | undefined {
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  return ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : undefined;
}
