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

/** A table as another program would use it. Its writes to the source therefore trigger the function. */
export class SimulatedTable<Doc = unknown> {
  constructor(
    private readonly aws: LocalAws,
    /** The name by which an SDK client reaches it. */
    readonly name: string,
    /** It is asked at every read, because an update may turn a script into a module. */
    private readonly codec: () => ValueCodec,
  ) {}

  async put(key: Key<Doc>, doc: Doc, { expiresAt }: WriteOptions = {}): Promise<void> {
    const expiry = expiresAt && expirySeconds(expiresAt, 'expiresAt');
    const item = toItem(this.schema, checkedId(this.schema, key), doc, { expiry });
    await this.send('PutItem', { Item: item });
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
    const items = await this.scan();
    const found = items.map((item) => ({ id: idOf(this.schema, item), doc: this.document(item) }));
    found.sort((a, b) => (a.id < b.id ? -1 : 1));
    const documents: Record<string, Doc> = {};
    for (const { id, doc } of found) if (doc !== undefined) setOwn(documents, id, doc);
    return documents;
  }

  private async scan(): Promise<Item[]> {
    const items: Item[] = [];
    let startKey: unknown;
    do {
      const page = await this.send('Scan', { ExclusiveStartKey: startKey });
      for (const item of page['Items'] as Item[]) items.push(item);
      startKey = page['LastEvaluatedKey'];
    } while (startKey);
    return items;
  }

  private get schema(): TableSchema {
    return this.aws.dynamodb.table(this.name).schema;
  }

  private key(key: unknown): Item {
    return keyOf(this.schema, checkedId(this.schema, key));
  }

  private document(item: Item | undefined): Doc | undefined {
    if (!item || isExpired(this.schema, item, this.aws.timeline.now())) return undefined;
    return toDocument(this.schema, item, this.codec()) as Doc;
  }

  private send(action: string, input: object): Promise<Record<string, unknown>> {
    this.aws.assertOpen();
    return this.aws.timeline.during(() =>
      this.aws.dynamodb.handle(action, { TableName: this.name, ...input }),
    );
  }
}

/** The schema of a local table. Without options it has the hidden key and the hidden expiry attribute. */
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
