import { TableError, UserError } from '../../core/errors.ts';
import { HIDDEN_KEY, toItem } from '../../core/items/documents.ts';
import { ExactNumber } from '../../core/items/exact-number.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { itemSize, MAX_ITEM_BYTES } from '../../core/items/limits.ts';
import { JsonValues, type JsonValue } from './json-values.ts';
import { streamText } from './text.ts';

export interface DataDocument {
  readonly id: string;
  readonly doc: unknown;
}

const KEY_FIELDS = ['_id', 'id', 'key'];
const MAX_KEY_BYTES = 2048;
const MAX_FIELDS_LISTED = 12;
const TABLE: TableSchema = { name: 'source', partitionKey: { name: HIDDEN_KEY, type: 'S' }, indexes: [] };

export interface DocumentOptions {
  /** The field that holds each document's key. By default it is the first of `KEY_FIELDS` in the first document. */
  readonly key?: string;
  /** The command-line option that errors suggest for naming another key field. @default '--key' */
  readonly keyOption?: string;
}

/** Throws an error that says where in the file the present document is. */
type Refuse = (problem: string) => never;

/** Streams the documents of a JSON array or of JSON Lines. Only their keys stay in memory, to find duplicates. */
export async function* readDocuments(
  file: string,
  { key, keyOption = '--key' }: DocumentOptions = {},
): AsyncIterable<DataDocument> {
  const numberById = new Map<string, number>();
  let keyField = key;
  for await (const { value: doc, line } of readValues(file)) {
    const number = numberById.size + 1;
    const refuse: Refuse = (problem) => {
      throw new UserError(`${file}, line ${line} (document ${number}): ${problem}.`);
    };
    if (!isObject(doc)) refuse('a document must be a JSON object with a key field');

    keyField ??= KEY_FIELDS.find((name) => Object.hasOwn(doc, name));
    if (keyField === undefined || !Object.hasOwn(doc, keyField))
      refuse(describeMissingKey(doc, keyField, keyOption));
    const id = idFrom(doc, keyField, refuse);
    if (numberById.has(id)) {
      refuse(
        `duplicate key ${JSON.stringify(id)}, which document ${numberById.get(id)} has too. Remove one, or name another key field with ${keyOption}`,
      );
    }
    numberById.set(id, number);

    if (keyField === '_id') delete doc._id;
    checkSize(id, doc, refuse);
    yield { id, doc };
  }
}

async function* readValues(file: string): AsyncIterable<JsonValue> {
  const values = new JsonValues(file);
  for await (const text of streamText(file)) yield* values.write(text);
  yield* values.end();
  if (values.isBlank)
    throw new UserError(`${file} is empty. If it is meant to have no documents, write [] in it.`);
}

function describeMissingKey(doc: object, keyField: string | undefined, keyOption: string): string {
  const wanted = keyField === undefined ? '"_id", "id" or "key"' : JSON.stringify(keyField);
  const fields = Object.keys(doc)
    .slice(0, MAX_FIELDS_LISTED)
    .map((name) => JSON.stringify(name));
  return `the key field ${wanted} is missing. Add it, or name another with ${keyOption}. The document has ${fields.join(', ') || 'no fields'}`;
}

function idFrom(doc: Record<string, unknown>, keyField: string, refuse: Refuse): string {
  const id = keyText(doc[keyField]);
  if (!id) refuse(`the key field "${keyField}" must be a number or a string that is not empty`);
  if (Buffer.byteLength(id) > MAX_KEY_BYTES)
    refuse(`the key is longer than DynamoDB's ${MAX_KEY_BYTES} bytes. Shorten it`);
  return id;
}

function keyText(value: unknown): string | undefined {
  if (value instanceof ExactNumber) return value.digits;
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return (
    typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  );
}

function checkSize(id: string, doc: unknown, refuse: Refuse): void {
  const bytes = storedBytes(id, doc, refuse);
  if (bytes <= MAX_ITEM_BYTES) return;
  refuse(
    `${JSON.stringify(id)} takes ${Math.ceil(bytes / 1024)} KB, and DynamoDB allows 400 KB. Split it, or leave it out`,
  );
}

function storedBytes(id: string, doc: unknown, refuse: Refuse): number {
  try {
    return itemSize(toItem(TABLE, id, doc));
  } catch (error) {
    if (error instanceof TableError || error instanceof RangeError)
      refuse(`the document cannot be stored: ${error.message.replace(/\.$/, '')}`);
    throw error;
  }
}
