import { SECOND } from '../../core/clock.ts';
import { expiryOf, toDocument, xattrsOf } from '../../core/items/documents.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { stringify } from '../../core/items/json.ts';
import { moduleCodec } from '../../core/items/values.ts';
import type { LocalDynamoDb } from '../../local/aws/dynamodb.ts';
import type { StreamEntry } from '../../local/aws/stream.ts';

/** All that happened to one document, from before the function's first write to after its last. */
export interface NetChange {
  readonly table: string;
  readonly id: string;
  readonly change: 'created' | 'updated' | 'deleted' | 'expired';
  readonly before?: unknown;
  readonly after?: unknown;
  readonly expiresAt?: Date;
  readonly xattrs?: object;
}

interface StreamRecord {
  /** Only the record of a deletion by TTL has this. */
  readonly userIdentity?: object;
  readonly dynamodb: { readonly OldImage?: Item; readonly NewImage?: Item };
}

type Content = Pick<NetChange, 'expiresAt' | 'xattrs'> & { readonly doc: unknown };

/** The first and the last change to each of a table's documents, by id. */
type History = Map<string, { readonly first: StreamEntry; readonly last: StreamEntry }>;

/** Follows what a function and TTL do to tables. It reads their streams, so untouched items cost nothing. */
export class ChangeTracker {
  private readonly histories = new Map<TableSchema, History>();

  constructor(dynamodb: LocalDynamoDb, names: readonly string[]) {
    for (const name of names.toSorted()) {
      const table = dynamodb.table(name);
      const history: History = new Map();
      if (!table.stream) dynamodb.setStream(name, 'NEW_AND_OLD_IMAGES');
      this.histories.set(table.schema, history);
      table.stream!.read((entry) => {
        // A write by neither a function nor TTL is the user's input, so the document's history starts afresh.
        const isInput = entry.generation === 0 && !recordOf(entry).userIdentity;
        if (isInput) {
          history.delete(entry.id);
          return;
        }
        const first = history.get(entry.id)?.first ?? entry;
        history.set(entry.id, { first, last: entry });
      });
    }
  }

  /** Lists the changes, sorted by table and then by id. */
  list(): NetChange[] {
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
): NetChange | undefined {
  const { OldImage } = first.dynamodb;
  const { NewImage } = last.dynamodb;
  const before = OldImage && contentOf(table, OldImage);
  const after = NewImage && contentOf(table, NewImage);
  const change = last.userIdentity === undefined ? kindOfChange(before, after) : 'expired';
  if (!change) return undefined;
  const { doc, ...metadata } = after ?? {};
  return { table: table.name, id, change, before: before?.doc, after: doc, ...metadata };
}

/** Returns undefined if the document has ended as it began. */
function kindOfChange(
  before: Content | undefined,
  after: Content | undefined,
): NetChange['change'] | undefined {
  if (!before) return after ? 'created' : undefined;
  if (!after) return 'deleted';
  const isSame = stringify(before, { sortKeys: true }) === stringify(after, { sortKeys: true });
  return isSame ? undefined : 'updated';
}

function contentOf(table: TableSchema, item: Item): Content {
  const expiry = expiryOf(table, item);
  const xattrs = xattrsOf(item, moduleCodec);
  return {
    doc: toDocument(table, item, moduleCodec),
    expiresAt: expiry ? new Date(expiry * SECOND) : undefined,
    xattrs: Object.keys(xattrs).length > 0 ? xattrs : undefined,
  };
}
