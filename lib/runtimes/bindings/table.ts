import { TableError } from '../../core/errors.ts';
import { isExpired, toItemJson, type Metadata } from '../../core/items/documents.ts';
import { getOwn, keyAttributes, type Item, type TableSchema } from '../../core/items/item.ts';
import { checkedId, keySizeProblem } from '../../core/items/keys.ts';
import { itemSize, MAX_ITEM_BYTES } from '../../core/items/limits.ts';
import type { ValueCodec } from '../../core/items/values.ts';
import type { Revision } from '../../engine/state/control.ts';
import { MARK_BYTES } from '../../io/tables/marks.ts';
import { Copies } from './copies.ts';

/**
 * A table binding, for both faces. It checks access, key and size at the call, so that the error is thrown
 * where a `catch` expects it and one bad item never sinks a batch.
 */
export class BoundTable {
  readonly name: string;
  readonly schema: TableSchema;
  readonly isSource: boolean;
  private readonly copies: Copies;

  constructor(
    readonly alias: string,
    { table, access }: { readonly table: string; readonly access: 'r' | 'rw' },
    revision: Revision,
    readonly codec: ValueCodec,
    readonly writable = access === 'rw',
  ) {
    this.name = table;
    this.schema = revision.tables[table]!;
    this.isSource = table === revision.spec.source.table;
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

  /** A value of the caller's own, which it may change. */
  document(item: Item): unknown {
    return this.copies.of(item);
  }

  item(id: string, document: unknown, metadata?: Metadata): Item {
    return JSON.parse(this.json(id, document, metadata)) as Item;
  }

  /** The item as JSON, which is all that a plain write needs. */
  json(id: string, document: unknown, metadata?: Metadata): string {
    const json = toItemJson(this.schema, id, document, metadata);
    // No item is larger than its JSON, so most need not be measured.
    const limit = MAX_ITEM_BYTES - (this.isSource ? MARK_BYTES : 0);
    if (json.length * 3 > limit || this.schema.indexes.length > 0)
      this.check(id, JSON.parse(json) as Item, limit);
    return json;
  }

  private check(id: string, item: Item, limit: number): void {
    const size = itemSize(item);
    if (size > limit)
      throw new TableError(
        `The document for ${this.alias}[${JSON.stringify(id)}] is too large: it takes ${size} bytes, and DynamoDB's 400 KB leaves ${limit}.`,
      );
    for (const index of this.schema.indexes) {
      keyAttributes(index).forEach(({ name, type }, position) => {
        const value = getOwn(item, name);
        const wanted = { S: 'a string', N: 'a number', B: 'binary' }[type];
        const problem =
          value && (type in value ? keySizeProblem(value, position) : `it must be ${wanted} or left out`);
        if (problem)
          throw new TableError(`The field "${name}" is a key of the index ${index.name}, and ${problem}.`);
      });
    }
  }
}
