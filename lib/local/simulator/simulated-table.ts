import {
  expirySeconds,
  HIDDEN_EXPIRY,
  HIDDEN_KEY,
  isExpired,
  toDocument,
  toItem,
} from '../../core/items/documents.ts';
import {
  setOwn,
  type Item,
  type KeyAttribute,
  type KeySchema,
  type TableSchema,
} from '../../core/items/item.ts';
import { checkedId, idOf, keyOf } from '../../core/items/keys.ts';
import type { ValueCodec } from '../../core/items/values.ts';
import type { Key, WriteOptions } from '../../runtimes/module/types.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import type { KeyOption, KeysOption, TableOption } from './options.ts';

/** A table as an outside writer uses it: what it writes to the source reaches the function. */
export class SimulatedTable<Doc = unknown> {
  constructor(
    private readonly aws: LocalAws,
    /** Its name for an SDK client. */
    readonly name: string,
    private readonly codec: () => ValueCodec,
  ) {}

  async put(key: Key<Doc>, doc: Doc, { expiresAt }: WriteOptions = {}): Promise<void> {
    const expiry = expiresAt && expirySeconds(expiresAt, 'expiresAt');
    await this.send('PutItem', { Item: toItem(this.schema, checkedId(this.schema, key), doc, { expiry }) });
  }

  async get(key: Key<Doc>): Promise<Doc | undefined> {
    const { Item } = await this.send('GetItem', { Key: this.key(key) });
    return this.document(Item as Item | undefined);
  }

  async delete(key: Key<Doc>): Promise<void> {
    await this.send('DeleteItem', { Key: this.key(key) });
  }

  /** Every document, by id. */
  async all(): Promise<Record<string, Doc>> {
    const found: [string, Doc | undefined][] = [];
    let ExclusiveStartKey: unknown;
    do {
      const { Items, LastEvaluatedKey } = await this.send('Scan', { ExclusiveStartKey });
      for (const item of Items as Item[]) found.push([idOf(this.schema, item), this.document(item)]);
      ExclusiveStartKey = LastEvaluatedKey;
    } while (ExclusiveStartKey);
    const documents: Record<string, Doc> = {};
    for (const [id, doc] of found.sort(([a], [b]) => (a < b ? -1 : 1)))
      if (doc !== undefined) setOwn(documents, id, doc);
    return documents;
  }

  private get schema(): TableSchema {
    return this.aws.dynamodb.table(this.name).schema;
  }

  private key(key: unknown): Item {
    return keyOf(this.schema, checkedId(this.schema, key));
  }

  private document(item: Item | undefined): Doc | undefined {
    return item && !isExpired(this.schema, item, this.aws.timeline.now())
      ? (toDocument(this.schema, item, this.codec()) as Doc)
      : undefined;
  }

  private send(action: string, input: object): Promise<Record<string, unknown>> {
    this.aws.assertOpen();
    return this.aws.timeline.during(() =>
      this.aws.dynamodb.handle(action, { TableName: this.name, ...input }),
    );
  }
}

export function schemaFor(
  name: string,
  { partitionKey = HIDDEN_KEY, sortKey, ttlAttribute = HIDDEN_EXPIRY, indexes = {} }: TableOption = {},
): TableSchema {
  const attribute = (key: KeyOption): KeyAttribute =>
    typeof key === 'string' ? { name: key, type: 'S' } : key;
  const keys = (option: KeysOption): KeySchema => ({
    partitionKey: attribute(option.partitionKey),
    sortKey: option.sortKey === undefined ? undefined : attribute(option.sortKey),
  });
  return {
    name,
    ...keys({ partitionKey, sortKey }),
    ttlAttribute,
    indexes: Object.entries(indexes).map(([index, option]) => ({ name: index, ...keys(option) })),
  };
}
