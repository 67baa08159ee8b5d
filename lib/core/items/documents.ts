import { SECOND } from '../clock.ts';
import { TableError } from '../errors.ts';
import { sameAttribute } from './content.ts';
import { Encoder } from './encoder.ts';
import { getOwn, RESERVED, setOwn, type Attribute, type Item, type TableSchema } from './item.ts';
import { keyOf } from './keys.ts';
import { decode, type ValueCodec } from './values.ts';

/*
 * A document's fields are the item's attributes. What attributes cannot hold goes in the map `_tablewake`:
 *   v       the format version
 *   value   a document that is not an object; `text`, its wire form as JSON, if DynamoDB cannot hold it
 *   kept    wire form, as JSON, of fields that DynamoDB cannot hold or whose name the item needs itself
 *   xattrs  wire form, as JSON, of the extended attributes
 *   mark    says that a function wrote this version (see tables/marks.ts)
 */
export const FORMAT: Attribute = { N: '1' };

/** A partition key or TTL attribute with these names is metadata, as in Couchbase, and no part of the document. */
export const HIDDEN_KEY = '_id';
export const HIDDEN_EXPIRY = '_expiry';

export interface Metadata {
  /** Epoch seconds; 0 for none. Left out, a TTL attribute among the document's fields stands. */
  readonly expiry?: number;
  readonly xattrs?: Readonly<Record<string, unknown>>;
}

export function toItem(table: TableSchema, id: string, document: unknown, metadata?: Metadata): Item {
  return JSON.parse(toItemJson(table, id, document, metadata)) as Item;
}

export function toItemJson(table: TableSchema, id: string, document: unknown, metadata?: Metadata): string {
  const key = keyOf(table, id);
  const kept: string[] = [];
  const encoder = new Encoder((name, json, storable) => {
    const keyPart = getOwn(key, name);
    const fits = keyPart
      ? (keyPart.S !== undefined && json === `{"S":${JSON.stringify(keyPart.S)}}`) ||
        sameAttribute(JSON.parse(json) as Attribute, keyPart)
      : storable;
    if (!fits || isHidden(table, name)) kept.push(`${JSON.stringify(name)}:${json}`);
    else if (!keyPart) return true;
    return false;
  });
  const encoded = encoder.value(document);
  if (encoded === undefined)
    throw new TableError(
      `A document cannot be ${document === undefined ? 'undefined' : `a ${typeof document}`}.`,
    );

  const isObject = encoded.startsWith('{"M"');
  const { expiry, xattrs } = metadata ?? {};
  let reserved: Item | undefined;
  if (!isObject)
    reserved = encoder.isStorable(2) ? { value: JSON.parse(encoded) as Attribute } : { text: { S: encoded } };
  if (kept.length > 0) reserved = { kept: { S: `{${kept.join()}}` } };
  if (xattrs && Object.keys(xattrs).length > 0)
    reserved = { ...reserved, xattrs: { S: new Encoder().value(xattrs)! } };
  if (reserved) key[RESERVED] = { M: { v: FORMAT, ...reserved } };

  const fields = isObject ? encoded.slice('{"M":{'.length, -2) : '';
  const json = `{${fields}${fields && ','}${JSON.stringify(key).slice(1)}`;
  return expiry === undefined ? json : JSON.stringify(withExpiry(table, JSON.parse(json) as Item, expiry));
}

function isHidden(table: TableSchema, name: string): boolean {
  if (name === HIDDEN_KEY) return table.partitionKey.name === name;
  return name === RESERVED || (name === HIDDEN_EXPIRY && table.ttlAttribute === name);
}

export function toDocument(table: TableSchema, item: Item, codec: ValueCodec): unknown {
  const reserved = reservedOf(item);
  const wrapped = reserved && (reserved['value'] ?? parse<Attribute>(reserved['text']));
  if (wrapped) return decode(wrapped, codec);
  const document: Record<string, unknown> = {};
  for (const name of Object.keys(item)) {
    if (!isHidden(table, name)) setOwn(document, name, decode(item[name]!, codec));
  }
  if (!reserved) return document;
  for (const [name, field] of Object.entries(parse<Item>(reserved['kept']) ?? {})) {
    // An attribute that another program has set since is newer than the field that we kept.
    const isKey = name === table.partitionKey.name || name === table.sortKey?.name;
    if (isKey || !Object.hasOwn(document, name)) setOwn(document, name, decode(field, codec));
  }
  return document;
}

function reservedOf(item: Item): Item | undefined {
  const reserved = item[RESERVED]?.M;
  const version = reserved?.['v']?.N;
  if (version === undefined) return undefined;
  if (version === FORMAT.N) return reserved;
  throw new TableError(
    `The item was written in format ${version} by a newer tablewake. Upgrade this function.`,
  );
}

function parse<T>(attribute: Attribute | undefined): T | undefined {
  return attribute?.S === undefined ? undefined : (JSON.parse(attribute.S) as T);
}

export function xattrsOf(item: Item, codec: ValueCodec): Record<string, unknown> {
  const xattrs = parse<Attribute>(reservedOf(item)?.['xattrs']);
  return xattrs ? (decode(xattrs, codec) as Record<string, unknown>) : {};
}

/** What must be passed to `toItem` for a changed document to keep the item's metadata. */
export function metadataOf(table: TableSchema, item: Item, codec: ValueCodec): Metadata {
  const expiry = table.ttlAttribute === HIDDEN_EXPIRY ? expiryOf(table, item) : undefined;
  return { expiry, xattrs: xattrsOf(item, codec) };
}

export function isBinary(item: Item): boolean {
  return reservedOf(item)?.['value']?.B !== undefined;
}

/** Epoch seconds; 0 for none. */
export function expiryOf({ ttlAttribute }: TableSchema, item: Item): number {
  return Number((ttlAttribute && item[ttlAttribute]?.N) ?? 0);
}

export function withExpiry({ name, ttlAttribute }: TableSchema, item: Item, expiry: number): Item {
  if (ttlAttribute === undefined) {
    if (expiry === 0) return item;
    throw new TableError(
      `Table ${name} has no TTL attribute, so nothing in it can expire. Set its timeToLiveAttribute to "${HIDDEN_EXPIRY}".`,
    );
  }
  const { [ttlAttribute]: _earlier, ...rest } = item;
  return expiry === 0 ? rest : { ...rest, [ttlAttribute]: { N: String(expiry) } };
}

/** DynamoDB never deletes an item whose TTL lies further back than this. */
const FIVE_YEARS = 5 * 365 * 86_400;

export function isExpired(table: TableSchema, item: Item, now: number): boolean {
  const age = now / SECOND - expiryOf(table, item);
  return age >= 0 && age < FIVE_YEARS;
}

/** A handler's date as a TTL. It is rounded up, so that nothing expires early. */
export function expirySeconds(date: unknown, argument: string): number {
  if (date instanceof Date && !Number.isNaN(date.getTime()))
    return Math.max(0, Math.ceil(date.getTime() / SECOND));
  throw new TableError(`${argument} must be a valid Date.`);
}
