import { Buffer } from 'node:buffer';
import { TableError } from '../errors.ts';
import { compareDecimals, ExactNumber, parseNumber, plainDecimal } from './exact-number.ts';
import { setOwn, type Attribute, type Item } from './item.ts';

/** How a face presents the two DynamoDB types that JSON lacks. */
export interface Dialect {
  set(members: unknown[]): unknown;
  binary(bytes: Uint8Array<ArrayBuffer>): unknown;
}

/** As in the AWS SDK's DocumentClient. */
export const moduleDialect: Dialect = { set: (members) => new Set(members), binary: (bytes) => bytes };

const arraysFromSets = new WeakSet<object>();

/** Scripts know only JSON and ArrayBuffer, so a set is an array that remembers what it was. */
export const scriptDialect: Dialect = {
  set(members) {
    arraysFromSets.add(members);
    return members;
  },
  binary: (bytes) => bytes.buffer,
};

export function decode(attribute: Attribute, dialect: Dialect): unknown {
  if (attribute.S !== undefined) return attribute.S;
  if (attribute.N !== undefined) return parseNumber(attribute.N);
  if (attribute.M !== undefined) return decodeFields(attribute.M, dialect);
  if (attribute.BOOL !== undefined) return attribute.BOOL;
  if (attribute.L !== undefined) return attribute.L.map((element) => decode(element, dialect));
  if (attribute.B !== undefined) return decodeBinary(attribute.B, dialect);
  // Sorted, so that one item gives one document in whatever order DynamoDB returns a set.
  if (attribute.SS !== undefined) return dialect.set(attribute.SS.toSorted());
  if (attribute.NS !== undefined) return dialect.set(attribute.NS.toSorted(compareDecimals).map(parseNumber));
  if (attribute.BS !== undefined)
    return dialect.set(attribute.BS.toSorted().map((text) => decodeBinary(text, dialect)));
  return null;
}

function decodeFields(item: Item, dialect: Dialect): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const name of Object.keys(item)) setOwn(fields, name, decode(item[name]!, dialect));
  return fields;
}

function decodeBinary(base64: string, dialect: Dialect): unknown {
  // The copy matters: a small Buffer is a window on a pool that holds other people's bytes.
  return dialect.binary(new Uint8Array(Buffer.from(base64, 'base64')));
}

const MAX_DEPTH = 500;

/** Follows JSON's rules, and adds sets, binary and exact numbers. Undefined for what JSON leaves out. */
export function encode(value: unknown, depth = 0): Attribute | undefined {
  switch (typeof value) {
    case 'string':
      return { S: value };
    case 'number':
      return Number.isFinite(value) ? { N: String(value) } : { NULL: true };
    case 'boolean':
      return { BOOL: value };
    case 'bigint':
      return { N: String(value) };
    case 'object':
      return value === null ? { NULL: true } : encodeObject(value, depth + 1);
    default:
      return undefined;
  }
}

function encodeObject(value: object, depth: number): Attribute | undefined {
  if (depth > MAX_DEPTH)
    throw new TableError(`The document contains itself, or nests over ${MAX_DEPTH} levels deep.`);
  if (Array.isArray(value)) {
    const list = Array.from(value, (element) => encode(element, depth) ?? { NULL: true });
    return (arraysFromSets.has(value) ? asSet(list) : undefined) ?? { L: list };
  }
  const special =
    Object.getPrototypeOf(value) === Object.prototype ? undefined : encodeInstance(value, depth);
  if (special) return special;
  const fields = value as Record<string, unknown>;
  if (typeof fields['toJSON'] === 'function') return encode(fields['toJSON'](), depth);
  const item: Item = {};
  for (const name of Object.keys(fields)) {
    const attribute = encode(fields[name], depth);
    if (attribute) setOwn(item, name, attribute);
  }
  return { M: item };
}

function encodeInstance(value: object, depth: number): Attribute | undefined {
  if (value instanceof ExactNumber) return { N: value.digits };
  const bytes = bytesOf(value);
  if (bytes) return { B: bytes.toString('base64') };
  if (value instanceof Set) {
    const set = asSet(Array.from(value, (member) => encode(member, depth) ?? { NULL: true }));
    if (set) return set;
    throw new TableError(
      'A Set must hold only strings, only numbers or only binary, and cannot be empty. Use an array.',
    );
  }
  if (value instanceof Map) return encode(Object.fromEntries(value), depth);
  if (value instanceof Promise) throw new TableError('The document holds a promise. Await it first.');
  const boxed = value instanceof Number || value instanceof String || value instanceof Boolean;
  return boxed ? encode(value.valueOf(), depth) : undefined;
}

export function bytesOf(value: unknown): Buffer | undefined {
  if (value instanceof ArrayBuffer) return Buffer.from(value);
  return ArrayBuffer.isView(value)
    ? Buffer.from(value.buffer, value.byteOffset, value.byteLength)
    : undefined;
}

function asSet(list: Attribute[]): Attribute | undefined {
  const type = (['S', 'N', 'B'] as const).find((candidate) => list.every((member) => candidate in member));
  if (!type || list.length === 0) return undefined;
  const members = list.map((member) => (type === 'N' ? plainDecimal(member.N!) : member[type]!));
  return { [`${type}S`]: [...new Set(members)] };
}
