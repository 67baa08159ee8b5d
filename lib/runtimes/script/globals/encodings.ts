import { Buffer } from 'node:buffer';
import { stringify } from '../../../core/items/json.ts';
import { bytesOf } from '../../../core/items/values.ts';
import type { EncodingName, Functions } from '../members.ts';
import { EventingError } from './errors.ts';

const ALL_ONES = 2n ** 64n - 1n;
/** ISO 3309's polynomial, reflected. */
const POLYNOMIAL = 0xd800000000000000n;
/** The high half of each byte's CRC. Only the polynomial's top bits are set, so the low halves are all zero. */
const TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = BigInt(byte);
  for (let bit = 0; bit < 8; bit++) crc = crc & 1n ? (crc >> 1n) ^ POLYNOMIAL : crc >> 1n;
  return Number(crc >> 32n);
});

function checksum(bytes: Uint8Array): string {
  // The 64 bits are kept in two halves, which avoids a BigInt operation for each byte.
  let high = 0xffffffff;
  let low = 0xffffffff;
  for (const byte of bytes) {
    const entry = TABLE[(low ^ byte) & 0xff]!;
    low = (low >>> 8) | (high << 24);
    high = (high >>> 8) ^ entry;
  }
  const crc = (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
  return (crc ^ ALL_ONES).toString(16).padStart(16, '0');
}

/** A script may pass a field that its document lacks. As in Couchbase, that counts as the text `undefined`. */
function jsonBytes(caller: string, args: unknown[], sortKeys: boolean): Buffer {
  if (args.length === 0) throw new EventingError(`${caller} needs a value.`);
  const [value] = args;
  return bytesOf(value) ?? Buffer.from(stringify(value, { sortKeys }));
}

function textBytes(caller: string, args: unknown[], sortKeys: boolean): Buffer {
  return typeof args[0] === 'string' ? Buffer.from(args[0]) : jsonBytes(caller, args, sortKeys);
}

/** Keys are sorted, since DynamoDB returns an item's attributes in no fixed order. */
export function crc64(...args: unknown[]): string {
  return checksum(jsonBytes('crc64', args, true));
}

function fromBase64(caller: string, text: unknown): Buffer {
  if (typeof text === 'string' && /^[\w+/-]*={0,2}$/.test(text)) return Buffer.from(text, 'base64');
  throw new EventingError(`${caller}: the argument must be base64 text.`);
}

type FloatArray = typeof Float32Array | typeof Float64Array;

function encodeFloats(caller: string, Floats: FloatArray, numbers: unknown): string {
  const isNumber = (each: unknown): boolean => typeof each === 'number' || each instanceof Number;
  if (!Array.isArray(numbers) || !numbers.every(isNumber))
    throw new EventingError(`${caller}: the argument must be an array of numbers.`);
  const { buffer } = new Floats(numbers as number[]);
  return Buffer.from(buffer).toString('base64');
}

function decodeFloats(caller: string, Floats: FloatArray, text: unknown): number[] {
  // The bytes are copied, because a small Buffer shares its memory with others.
  const { buffer } = new Uint8Array(fromBase64(caller, text));
  if (buffer.byteLength % Floats.BYTES_PER_ELEMENT !== 0)
    throw new EventingError(`${caller}: ${buffer.byteLength} bytes are no whole number of floats.`);
  return [...new Floats(buffer)];
}

export const encodings: Functions<EncodingName> = {
  crc_64_go_iso: (...args: unknown[]) => checksum(textBytes('crc_64_go_iso', args, true)),
  base64Encode: (...args: unknown[]) => textBytes('base64Encode', args, false).toString('base64'),
  base64Decode: (text: unknown) => fromBase64('base64Decode', text).toString(),
  base64Float32ArrayEncode: (numbers: unknown) =>
    encodeFloats('base64Float32ArrayEncode', Float32Array, numbers),
  base64Float32ArrayDecode: (text: unknown) => decodeFloats('base64Float32ArrayDecode', Float32Array, text),
  base64Float64ArrayEncode: (numbers: unknown) =>
    encodeFloats('base64Float64ArrayEncode', Float64Array, numbers),
  base64Float64ArrayDecode: (text: unknown) => decodeFloats('base64Float64ArrayDecode', Float64Array, text),
};
