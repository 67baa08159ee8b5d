import { SECOND } from '../clock.ts';
import { TableError } from '../errors.ts';
import { sameAttribute } from './content.ts';
import { Encoder } from './encoder.ts';
import { getOwn, RESERVED, setOwn, type Attribute, type Item, type TableSchema } from './item.ts';
import { keyOf } from './keys.ts';
import { decode, type ValueCodec } from './values.ts';

/*
 * A document is what a handler sees, and an item is what DynamoDB stores. The document's fields are the item's
 * attributes. Whatever attributes cannot hold goes in the reserved map, `_tablewake`:
 *
 *   v       the format version
 *   value   a document that is not an object
 *   text    the same, as the JSON of its attribute, if DynamoDB cannot hold it
 *   kept    the JSON of the fields that DynamoDB cannot hold, or whose name the item needs for itself
 *   xattrs  the JSON of the extended attributes
 *   mark    the own-write mark (see io/tables/marks.ts)
 */
export const FORMAT: Attribute = { N: '1' };

/** A partition key or TTL attribute with these names is metadata, as in Couchbase, and no part of the document. */
export const HIDDEN_KEY = '_id';
export const HIDDEN_EXPIRY = '_expiry';

/** How deep `_tablewake.value` lies in an item. */
const VALUE_NESTING = 2;
const MAP_START = '{"M":{';
const MAP_END = '}}';

export interface Metadata {
  /** Seconds since 1970, or 0 for none. If it is left out, a TTL attribute among the document's fields applies. */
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
    // The id decides the key. A field with a key attribute's name is dropped if it agrees, and kept aside if not.
    const keyPart = getOwn(key, name);
    const fits = keyPart ? encodes(json, keyPart) : storable;
    if (fits && !isHidden(table, name)) return keyPart === undefined;
    kept.push(`${JSON.stringify(name)}:${json}`);
    return false;
  });
  const encoded = encoder.value(document);
  if (encoded === undefined) {
    throw new TableError(
      `A document cannot be ${document === undefined ? 'undefined' : `a ${typeof document}`}.`,
    );
  }

  const isObject = encoded.startsWith(MAP_START);
  const reserved = withXattrs(isObject ? keptFields(kept) : wrappedValue(encoded, encoder), metadata?.xattrs);
  if (reserved) key[RESERVED] = { M: { v: FORMAT, ...reserved } };

  // The fields are JSON already, so they are spliced in after the opening brace of the key's JSON.
  const fields = isObject ? encoded.slice(MAP_START.length, -MAP_END.length) : '';
  const keyJson = JSON.stringify(key);
  const json = fields ? `{${fields},${keyJson.slice(1)}` : keyJson;
  if (metadata?.expiry === undefined) return json;
  return JSON.stringify(withExpiry(table, JSON.parse(json) as Item, metadata.expiry));
}

/** Whether `json` is this attribute. Most keys are strings, which can be compared without parsing. */
function encodes(json: string, attribute: Attribute): boolean {
  if (attribute.S !== undefined && json === `{"S":${JSON.stringify(attribute.S)}}`) return true;
  return sameAttribute(JSON.parse(json) as Attribute, attribute);
}

function keptFields(kept: string[]): Item | undefined {
  return kept.length > 0 ? { kept: { S: `{${kept.join()}}` } } : undefined;
}

function wrappedValue(encoded: string, encoder: Encoder): Item {
  if (encoder.isStorable(VALUE_NESTING)) return { value: JSON.parse(encoded) as Attribute };
  return { text: { S: encoded } };
}

function withXattrs(reserved: Item | undefined, xattrs: Metadata['xattrs']): Item | undefined {
  if (!xattrs || Object.keys(xattrs).length === 0) return reserved;
  return { ...reserved, xattrs: { S: new Encoder().value(xattrs) } };
}

/** Whether the attribute with this name belongs to the item, and is no field of the document. */
function isHidden(table: TableSchema, name: string): boolean {
  if (name === HIDDEN_KEY) return table.partitionKey.name === name;
  return name === RESERVED || (name === HIDDEN_EXPIRY && table.ttlAttribute === name);
}

export function toDocument(table: TableSchema, item: Item, codec: ValueCodec): unknown {
  const reserved = reservedOf(item);
  const wrapped = reserved && (reserved['value'] ?? parseJson<Attribute>(reserved['text']));
  if (wrapped) return decode(wrapped, codec);
  const document: Record<string, unknown> = {};
  for (const name of Object.keys(item)) {
    if (!isHidden(table, name)) setOwn(document, name, decode(item[name]!, codec));
  }
  if (!reserved) return document;
  for (const [name, field] of Object.entries(parseJson<Item>(reserved['kept']) ?? {})) {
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

function parseJson<T>(attribute: Attribute | undefined): T | undefined {
  return attribute?.S === undefined ? undefined : (JSON.parse(attribute.S) as T);
}

export function xattrsOf(item: Item, codec: ValueCodec): Record<string, unknown> {
  const xattrs = parseJson<Attribute>(reservedOf(item)?.['xattrs']);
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

/** When the item expires, in seconds since 1970, or 0 if it does not. */
export function expiryOf({ ttlAttribute }: TableSchema, item: Item): number {
  return ttlAttribute ? Number(item[ttlAttribute]?.N ?? 0) : 0;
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
const FIVE_YEARS_IN_SECONDS = 5 * 365 * 24 * 60 * 60;

/** DynamoDB may take days to delete an item that has expired, so readers check for themselves. */
export function isExpired(table: TableSchema, item: Item, now: number): boolean {
  const age = now / SECOND - expiryOf(table, item);
  return age >= 0 && age < FIVE_YEARS_IN_SECONDS;
}

/** A handler's date as a TTL. It is rounded up, so that nothing expires early. */
export function expirySeconds(date: unknown, argument: string): number {
  if (date instanceof Date && !Number.isNaN(date.getTime()))
    return Math.max(0, Math.ceil(date.getTime() / SECOND));
  throw new TableError(`${argument} must be a valid Date.`);
}
