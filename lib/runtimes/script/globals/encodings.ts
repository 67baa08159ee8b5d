import { Buffer } from 'node:buffer';
import { stringify } from '../../../core/items/json.ts';
import { bytesOf } from '../../../core/items/values.ts';
import { EventingError } from './errors.ts';

const ALL_ONES = 2n ** 64n - 1n;
/** ISO 3309's polynomial, reflected. Only its top bits are set, so the table's low halves are all zero. */
const TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = BigInt(byte);
  for (let bit = 0; bit < 8; bit++) crc = crc & 1n ? (crc >> 1n) ^ 0xd800000000000000n : crc >> 1n;
  return Number(crc >> 32n);
});

function checksum(bytes: Uint8Array): string {
  let [high, low] = [0xffffffff, 0xffffffff];
  for (const byte of bytes) {
    const entry = TABLE[(low ^ byte) & 0xff]!;
    low = (low >>> 8) | (high << 24);
    high = (high >>> 8) ^ entry;
  }
  return (((BigInt(high >>> 0) << 32n) | BigInt(low >>> 0)) ^ ALL_ONES).toString(16).padStart(16, '0');
}

/** A field that a document lacks is a value too: as in Couchbase, its text is `undefined`. */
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

function floats(
  Floats: typeof Float32Array | typeof Float64Array,
  bits: number,
): Record<string, (value: unknown) => unknown> {
  const name = `base64Float${bits}Array`;
  return {
    [`${name}Encode`](numbers: unknown): string {
      if (
        Array.isArray(numbers) &&
        numbers.every((each) => typeof each === 'number' || each instanceof Number)
      )
        return bytesOf(new Floats(numbers as number[]))!.toString('base64');
      throw new EventingError(`${name}Encode: the argument must be an array of numbers.`);
    },
    [`${name}Decode`](text: unknown): number[] {
      const { buffer } = new Uint8Array(fromBase64(`${name}Decode`, text));
      if (buffer.byteLength % Floats.BYTES_PER_ELEMENT === 0) return [...new Floats(buffer)];
      throw new EventingError(`${name}Decode: ${buffer.byteLength} bytes are no whole number of floats.`);
    },
  };
}

export const encodings = {
  crc_64_go_iso: (...args: unknown[]): string => checksum(textBytes('crc_64_go_iso', args, true)),
  base64Encode: (...args: unknown[]): string => textBytes('base64Encode', args, false).toString('base64'),
  base64Decode: (text: unknown): string => fromBase64('base64Decode', text).toString(),
  ...floats(Float32Array, 32),
  ...floats(Float64Array, 64),
};
