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

/** An item's id: the text of its key, or with a sort key the JSON array of both parts. Binary is base64. */
export function idOf({ partitionKey, sortKey }: KeySchema, item: Item): string {
  if (!sortKey) return textOf(partitionKey, item);
  const json = (part: KeyAttribute): string =>
    part.type === 'N' ? textOf(part, item) : JSON.stringify(textOf(part, item));
  return `[${json(partitionKey)},${json(sortKey)}]`;
}

function textOf({ name, type }: KeyAttribute, item: Item): string {
  const text = item[name]![type]!;
  return type === 'N' ? plainDecimal(text) : text;
}

/** The key of an id that `idOf` made. */
export function keyOf({ partitionKey, sortKey }: KeySchema, id: string): Item {
  const key: Item = {};
  if (sortKey) {
    const [partition, sort] = splitId(id)!;
    setPart(key, partitionKey, partition!);
    setPart(key, sortKey, sort!);
  } else setPart(key, partitionKey, id);
  return key;
}

/** Literals with computed names would be several times as slow, and every call has a key. */
function setPart(key: Item, { name, type }: KeyAttribute, text: string): void {
  setOwn<Attribute>(key, name, type === 'S' ? { S: text } : type === 'N' ? { N: text } : { B: text });
}

/** Nearly every key, and one that passes every check. */
const SIMPLE_KEY = /^[ -~]{1,2048}$/;

/** Checks a key as a handler gave it (an id, a number, an array of parts or an object) and returns its id. */
export function checkedId(schema: KeySchema, given: unknown): string {
  if (
    typeof given === 'string' &&
    !schema.sortKey &&
    schema.partitionKey.type === 'S' &&
    SIMPLE_KEY.test(given)
  )
    return given;
  const attributes = keyAttributes(schema);
  const parts = partsOf(attributes, given);
  if (parts?.length !== attributes.length) {
    const form = schema.sortKey
      ? `JSON.stringify([${attributes.map(({ name }) => name).join(', ')}])`
      : 'a string or a number';
    throw new TableError(`The key ${preview(given)} does not fit the table. Give ${form}.`);
  }
  const key: Item = {};
  attributes.forEach(
    (attribute, position) => (key[attribute.name] = keyPart(attribute, parts[position], position)),
  );
  return idOf(schema, key);
}

function partsOf(attributes: KeyAttribute[], given: unknown): unknown[] | undefined {
  if (typeof given === 'string') return attributes.length === 1 ? [given] : splitId(given);
  if (Array.isArray(given)) return given;
  const scalar =
    typeof given !== 'object' || given === null || given instanceof ExactNumber || bytesOf(given);
  return scalar ? [given] : attributes.map(({ name }) => (given as Record<string, unknown>)[name]);
}

const PART = String.raw`\s*("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"|-?\d[\d.eE+-]*)\s*`;
const PAIR = new RegExp(String.raw`^\[${PART},${PART}\]$`);

/** JSON.parse would round a long number. */
function splitId(id: string): string[] | undefined {
  const parts = PAIR.exec(id)?.slice(1);
  return parts?.map((part) => (part.startsWith('"') ? (JSON.parse(part) as string) : part));
}

/** One part of a key: position 0 is the partition key and 1 the sort key. */
export function keyPart({ name, type }: KeyAttribute, value: unknown, position: number): Attribute {
  const text = partText(type, value);
  const refuse = (reason: string): never => {
    throw new TableError(`${preview(value)} cannot be the key attribute "${name}": ${reason}.`);
  };
  if (text === undefined)
    return refuse(`it must be ${type === 'B' ? 'binary or base64 text' : 'a string or a number'}`);
  if (type === 'N' && !isStorableNumber(text)) refuse('it must be a number of at most 38 digits');
  if (!isStorableText(text)) refuse('it is not valid Unicode');
  const problem = keySizeProblem({ [type]: text }, position);
  return problem ? refuse(problem) : { [type]: text };
}

export function keySizeProblem(attribute: Attribute, position: number): string | undefined {
  const [size, limit] = [attributeSize(attribute), position === 0 ? 2048 : 1024];
  if (size === 0) return 'it is empty';
  return size > limit ? `it has ${size} bytes, and the limit is ${limit}` : undefined;
}

function partText(type: KeyAttribute['type'], value: unknown): string | undefined {
  if (type === 'B') {
    const base64 = typeof value === 'string' && Buffer.from(value, 'base64').toString('base64') === value;
    return base64 ? value : bytesOf(value)?.toString('base64');
  }
  if (typeof value === 'string') return value;
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof ExactNumber
    ? String(value)
    : undefined;
}

function preview(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  return typeof value === 'object' && value !== null ? (Array.isArray(value) ? '[…]' : '{…}') : String(value);
}
