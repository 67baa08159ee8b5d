import { Buffer } from 'node:buffer';
import { TableError } from '../errors.ts';
import { ExactNumber, isStorableNumber, plainDecimal } from './exact-number.ts';
import {
  keyAttributes,
  setOwn,
  type Attribute,
  type Item,
  type KeyAttribute,
  type KeySchema,
} from './item.ts';
import { attributeSize, isStorableText } from './limits.ts';
import { bytesOf } from './values.ts';

/** The positions of a key's two parts. */
export const PARTITION_KEY = 0;
export const SORT_KEY = 1;

const MAX_PARTITION_KEY_BYTES = 2048;
const MAX_SORT_KEY_BYTES = 1024;
const PREVIEW_CHARACTERS = 60;

/** An item's id is the text of its key, or with a sort key the JSON array of both parts. Binary is base64. */
export function idOf({ partitionKey, sortKey }: KeySchema, item: Item): string {
  if (!sortKey) return textOf(partitionKey, item);
  return `[${jsonOf(partitionKey, item)},${jsonOf(sortKey, item)}]`;
}

function jsonOf(part: KeyAttribute, item: Item): string {
  const text = textOf(part, item);
  return part.type === 'N' ? text : JSON.stringify(text);
}

function textOf({ name, type }: KeyAttribute, item: Item): string {
  const text = item[name]![type]!;
  return type === 'N' ? plainDecimal(text) : text;
}

/** The key of an id that `idOf` made. */
export function keyOf({ partitionKey, sortKey }: KeySchema, id: string): Item {
  const key: Item = {};
  if (!sortKey) {
    setOwn(key, partitionKey.name, attributeOf(partitionKey.type, id));
    return key;
  }
  const [partition, sort] = splitId(id) ?? [];
  if (partition === undefined || sort === undefined) {
    throw new TypeError(`${preview(id)} is not the id of an item with a sort key.`);
  }
  setOwn(key, partitionKey.name, attributeOf(partitionKey.type, partition));
  setOwn(key, sortKey.name, attributeOf(sortKey.type, sort));
  return key;
}

/** `{ [type]: text }` would be several times as slow, and every call has a key. */
function attributeOf(type: KeyAttribute['type'], text: string): Attribute {
  if (type === 'S') return { S: text };
  return type === 'N' ? { N: text } : { B: text };
}

/** Printable ASCII of a length that fits. Nearly every key is like this, and such a key passes every check. */
const SIMPLE_KEY = new RegExp(`^[ -~]{1,${MAX_PARTITION_KEY_BYTES}}$`);

/** Checks a key as a handler gave it (an id, a number, an array of parts or an object) and returns its id. */
export function checkedId(schema: KeySchema, given: unknown): string {
  const hasStringKey = !schema.sortKey && schema.partitionKey.type === 'S';
  if (hasStringKey && typeof given === 'string' && SIMPLE_KEY.test(given)) return given;

  const attributes = keyAttributes(schema);
  const parts = partsOf(attributes, given);
  if (parts?.length !== attributes.length) {
    const form = schema.sortKey
      ? `JSON.stringify([${attributes.map(({ name }) => name).join(', ')}])`
      : 'a string or a number';
    throw new TableError(`The key ${preview(given)} does not fit the table. Give ${form}.`);
  }
  const key: Item = {};
  attributes.forEach((attribute, position) => {
    key[attribute.name] = keyPart(attribute, parts[position], position);
  });
  return idOf(schema, key);
}

function partsOf(attributes: KeyAttribute[], given: unknown): unknown[] | undefined {
  if (typeof given === 'string') return attributes.length === 1 ? [given] : splitId(given);
  if (Array.isArray(given)) return given;
  const isScalar =
    typeof given !== 'object' || given === null || given instanceof ExactNumber || bytesOf(given);
  return isScalar ? [given] : attributes.map(({ name }) => (given as Record<string, unknown>)[name]);
}

/** A JSON string or number. */
const PART = String.raw`\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"|-?\d[\d.eE+-]*)\s*`;
const PAIR = new RegExp(String.raw`^\[${PART},${PART}\]$`);

/** The two parts of an id, as text. `JSON.parse` of the whole id would round a long number. */
function splitId(id: string): string[] | undefined {
  const parts = PAIR.exec(id)?.slice(1);
  return parts?.map((part) => (part.startsWith('"') ? (JSON.parse(part) as string) : part));
}

/** Checks a handler's value for the part of a key at `position`, and gives it as an attribute. */
export function keyPart({ name, type }: KeyAttribute, value: unknown, position: number): Attribute {
  const refuse = (reason: string): never => {
    throw new TableError(`${preview(value)} cannot be the key attribute "${name}": ${reason}.`);
  };
  const text = partText(type, value);
  if (text === undefined) {
    return refuse(`it must be ${type === 'B' ? 'binary or base64 text' : 'a string or a number'}`);
  }
  if (type === 'N' && !isStorableNumber(text)) return refuse('it must be a number of at most 38 digits');
  if (!isStorableText(text)) return refuse('it is not valid Unicode');
  const attribute = attributeOf(type, text);
  const problem = keySizeProblem(attribute, position);
  return problem ? refuse(problem) : attribute;
}

export function keySizeProblem(attribute: Attribute, position: number): string | undefined {
  const size = attributeSize(attribute);
  if (size === 0) return 'it is empty';
  const limit = position === PARTITION_KEY ? MAX_PARTITION_KEY_BYTES : MAX_SORT_KEY_BYTES;
  return size > limit ? `it has ${size} bytes, and the limit is ${limit}` : undefined;
}

function partText(type: KeyAttribute['type'], value: unknown): string | undefined {
  if (type === 'B') {
    const isBase64 = typeof value === 'string' && Buffer.from(value, 'base64').toString('base64') === value;
    return isBase64 ? value : bytesOf(value)?.toString('base64');
  }
  if (typeof value === 'string') return value;
  const isNumber = typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber;
  return isNumber ? String(value) : undefined;
}

function preview(value: unknown): string {
  if (typeof value === 'string') {
    return JSON.stringify(
      value.length > PREVIEW_CHARACTERS ? `${value.slice(0, PREVIEW_CHARACTERS)}…` : value,
    );
  }
  if (Array.isArray(value)) return '[…]';
  return typeof value === 'object' && value !== null ? '{…}' : String(value);
}
