import { SECOND } from '../../core/clock.ts';
import { expiryOf, toDocument, xattrsOf } from '../../core/items/documents.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { stringify } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import type { LocalDynamoDb } from '../../local/aws/dynamodb.ts';
import type { StreamEntry } from '../../local/aws/stream.ts';

/** All that happened to one document, from before the function's first write to after its last. */
export interface DocumentChange {
  readonly table: string;
  readonly id: string;
  readonly change: 'created' | 'updated' | 'deleted' | 'expired';
  readonly before?: unknown;
  readonly after?: unknown;
  readonly expiresAt?: Date;
  readonly xattrs?: object;
}

interface StreamRecord {
  readonly userIdentity?: object;
  readonly dynamodb: { readonly OldImage?: Item; readonly NewImage?: Item };
}

type History = Map<string, { readonly first: StreamEntry; readonly last: StreamEntry }>;

/** Follows what a function and TTL do to tables. It reads their streams, so untouched items cost nothing. */
export class ChangeTracker {
  private readonly histories = new Map<TableSchema, History>();

  constructor(dynamodb: LocalDynamoDb, names: readonly string[]) {
    for (const name of names.toSorted()) {
      const [table, history] = [dynamodb.table(name), new Map() as History];
      if (!table.stream) dynamodb.setStream(name, 'NEW_AND_OLD_IMAGES');
      this.histories.set(table.schema, history);
      table.stream!.read((entry) => {
        if (entry.generation === 0 && !recordOf(entry).userIdentity) history.delete(entry.id);
        else history.set(entry.id, { first: history.get(entry.id)?.first ?? entry, last: entry });
      });
    }
  }

  /** By table and id. */
  list(): DocumentChange[] {
    return [...this.histories].flatMap(([table, history]) =>
      [...history]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .flatMap(([id, { first, last }]) => changeOf(table, id, recordOf(first), recordOf(last)) ?? []),
    );
  }
}

function recordOf({ json }: StreamEntry): StreamRecord {
  return JSON.parse(json) as StreamRecord;
}

function changeOf(
  table: TableSchema,
  id: string,
  first: StreamRecord,
  last: StreamRecord,
): DocumentChange | undefined {
  const [before, after] = [first.dynamodb.OldImage, last.dynamodb.NewImage].map(
    (item) => item && contentOf(table, item),
  );
  const text = (content: unknown): string => stringify(content, { sortKeys: true });
  const expired = last.userIdentity !== undefined;
  if (!expired && !before === !after && text(before) === text(after)) return undefined;
  const change = expired ? 'expired' : !after ? 'deleted' : before ? 'updated' : 'created';
  const { doc, ...metadata } = after ?? {};
  return { table: table.name, id, change, before: before?.doc, after: doc, ...metadata };
}

function contentOf(
  table: TableSchema,
  item: Item,
): Pick<DocumentChange, 'expiresAt' | 'xattrs'> & { doc: unknown } {
  const [expiry, xattrs] = [expiryOf(table, item), xattrsOf(item, moduleCodec)];
  return {
    doc: toDocument(table, item, moduleCodec),
    expiresAt: expiry ? new Date(expiry * SECOND) : undefined,
    xattrs: Object.keys(xattrs).length > 0 ? xattrs : undefined,
  };
}
