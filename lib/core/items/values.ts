import { Buffer } from 'node:buffer';
import { compareDecimals, parseNumber } from './exact-number.ts';
import { setOwn, type Attribute, type Item } from './item.ts';

/** How a runtime shows a handler the two DynamoDB types that JSON lacks: sets and binary. */
export interface ValueCodec {
  set(members: unknown[]): unknown;
  binary(bytes: Uint8Array<ArrayBuffer>): unknown;
}

/** A module gets `Set` and `Uint8Array`, as it would from the AWS SDK's DocumentClient. */
export const moduleCodec: ValueCodec = { set: (members) => new Set(members), binary: (bytes) => bytes };

const arraysFromSets = new WeakSet<object>();

/** A script knows only JSON and `ArrayBuffer`. It gets a set as an array, which is stored as a set again if it can be. */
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
  // DynamoDB returns a set in any order. Sorting it makes one item always give the same document.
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
  // The copy matters: a small Buffer is a view of Node's shared pool, which holds other calls' data.
  return codec.binary(new Uint8Array(Buffer.from(base64, 'base64')));
}

export function bytesOf(value: unknown): Buffer | undefined {
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  return ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : undefined;
}
