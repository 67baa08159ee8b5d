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
const TABLE: TableSchema = { name: 'source', partitionKey: { name: HIDDEN_KEY, type: 'S' }, indexes: [] };

/** Streams the documents of a JSON array or of JSON Lines. Only their keys are kept, to find duplicates. */
export async function* readDocuments(
  file: string,
  options: { key?: string } = {},
): AsyncIterable<DataDocument> {
  const firstSeen = new Map<string, number>();
  let field = options.key;
  for await (const { value: doc, line } of readValues(file)) {
    const number = firstSeen.size + 1;
    const refuse = (fault: string): never => {
      throw new UserError(`${file}, line ${line} (document ${number}): ${fault}.`);
    };
    if (!isObject(doc)) return refuse('a document must be a JSON object with a key field');

    field ??= KEY_FIELDS.find((name) => Object.hasOwn(doc, name));
    if (field === undefined || !Object.hasOwn(doc, field)) {
      const wanted = field === undefined ? '"_id", "id" or "key"' : JSON.stringify(field);
      const fields = Object.keys(doc)
        .slice(0, 12)
        .map((name) => JSON.stringify(name));
      return refuse(
        `the key field ${wanted} is missing. Add it, or name another with --key. The document has ${fields.join(', ') || 'no fields'}`,
      );
    }
    const id =
      keyText(doc[field]) ||
      refuse(`the key field "${field}" must be a number or a string that is not empty`);
    if (Buffer.byteLength(id) > MAX_KEY_BYTES)
      refuse(`the key is longer than DynamoDB's ${MAX_KEY_BYTES} bytes. Shorten it`);
    if (firstSeen.has(id)) {
      refuse(
        `duplicate key ${JSON.stringify(id)}, which document ${firstSeen.get(id)} has too. Remove one, or name another key field with --key`,
      );
    }
    firstSeen.set(id, number);

    if (field === '_id') delete doc._id;
    const bytes = storedBytes(id, doc, refuse);
    if (bytes > MAX_ITEM_BYTES) {
      refuse(
        `${JSON.stringify(id)} takes ${Math.ceil(bytes / 1024)} KB, and DynamoDB allows 400 KB. Split it, or leave it out`,
      );
    }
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

function keyText(value: unknown): string | undefined {
  if (value instanceof ExactNumber) return value.digits;
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return (
    typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber)
  );
}

function storedBytes(id: string, doc: unknown, refuse: (fault: string) => never): number {
  try {
    return itemSize(toItem(TABLE, id, doc));
  } catch (error) {
    if (error instanceof TableError || error instanceof RangeError)
      refuse(`the document cannot be stored: ${error.message.replace(/\.$/, '')}`);
    throw error;
  }
}
