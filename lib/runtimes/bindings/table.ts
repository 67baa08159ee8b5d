import { TableError } from '../../core/errors.ts';
import { isExpired, toItemJson, type Metadata } from '../../core/items/documents.ts';
import {
  getOwn,
  keyAttributes,
  type IndexSchema,
  type Item,
  type TableSchema,
} from '../../core/items/item.ts';
import { checkedId, keySizeProblem } from '../../core/items/keys.ts';
import { itemSize, MAX_ITEM_BYTES } from '../../core/items/limits.ts';
import type { ValueCodec } from '../../core/items/values.ts';
import { schemaOf, type Revision } from '../../engine/state/control.ts';
import { MARK_BYTES } from '../../io/tables/marks.ts';
import { Copies } from './copies.ts';

/** A UTF-16 code unit takes at most this many bytes in UTF-8. */
const MAX_BYTES_PER_CHARACTER = 3;
const KEY_TYPE_WORDS = { S: 'a string', N: 'a number', B: 'binary' };

/**
 * A table binding, for both runtimes. It checks access, key and size at the moment that the handler asks. The
 * error is then thrown where a `catch` expects it, and one bad item never fails a request that others share.
 */
export class BoundTable {
  readonly name: string;
  readonly schema: TableSchema;
  readonly isSource: boolean;
  readonly writable: boolean;
  private readonly copies: Copies;

  constructor(
    readonly alias: string,
    { table, access }: { readonly table: string; readonly access: 'r' | 'rw' },
    revision: Revision,
    readonly codec: ValueCodec,
  ) {
    this.name = table;
    this.schema = schemaOf(revision, table);
    this.isSource = table === revision.spec.source.table;
    this.writable = access === 'rw';
    this.copies = new Copies(this.schema, codec);
  }

  id(key: unknown): string {
    return checkedId(this.schema, key);
  }

  idToWrite(key: unknown): string {
    if (!this.writable) throw new TableError(`The binding ${this.alias} is read-only.`);
    return this.id(key);
  }

  /** An expired item reads as missing, though DynamoDB may keep it for days. */
  live(item: Item | undefined, now: number): Item | undefined {
    return item && !isExpired(this.schema, item, now) ? item : undefined;
  }

  /** Every caller gets a document of its own, which it may change. */
  document(item: Item): unknown {
    return this.copies.of(item);
  }

  item(id: string, document: unknown, metadata?: Metadata): Item {
    return JSON.parse(this.json(id, document, metadata)) as Item;
  }

  /** The item as JSON, which is all that a plain write needs. */
  json(id: string, document: unknown, metadata?: Metadata): string {
    const json = toItemJson(this.schema, id, document, metadata);
    const limit = MAX_ITEM_BYTES - (this.isSource ? MARK_BYTES : 0);
    // No item is larger than its JSON, so most need not be parsed and measured.
    const mayBeTooLarge = json.length * MAX_BYTES_PER_CHARACTER > limit;
    if (mayBeTooLarge || this.schema.indexes.length > 0) {
      const item = JSON.parse(json) as Item;
      this.checkSize(id, item, limit);
      for (const index of this.schema.indexes) checkIndexKeys(index, item);
    }
    return json;
  }

  private checkSize(id: string, item: Item, limit: number): void {
    const size = itemSize(item);
    if (size > limit)
      throw new TableError(
        `The document for ${this.alias}[${JSON.stringify(id)}] is too large: it takes ${size} bytes, and DynamoDB's 400 KB leaves ${limit}.`,
      );
  }
}

function checkIndexKeys(index: IndexSchema, item: Item): void {
  for (const [position, { name, type }] of keyAttributes(index).entries()) {
    const value = getOwn(item, name);
    if (!value) continue;
    const problem =
      type in value ? keySizeProblem(value, position) : `it must be ${KEY_TYPE_WORDS[type]} or left out`;
    if (problem)
      throw new TableError(`The field "${name}" is a key of the index ${index.name}, and ${problem}.`);
  }
}
