import { QueryCursor } from '../../bindings/query-cursor.ts';
import { runSync } from '../../bindings/steps.ts';
import type { BoundTable } from '../../bindings/table.ts';
import { isBinary } from '../../../core/items/documents.ts';
import type { Item } from '../../../core/items/item.ts';
import { idOf } from '../../../core/items/keys.ts';
import type { Query } from '../../../io/tables/query.ts';
import type { Functions, SubDocumentOperationName, TableOperationName } from '../members.ts';
import { api } from './errors.ts';
import { refused, succeeded, type Result, type Succeeded } from './results.ts';
import type { RealmView } from './realm-view.ts';
import { tableBehind } from './tables.ts';
import { ItemTarget } from './target.ts';

type Row = Pick<Succeeded, 'meta' | 'doc'>;

/** The members of `couchbase` that work on whole documents. */
export function documentOperations(
  realm: RealmView,
): Functions<Exclude<TableOperationName, SubDocumentOperationName>> {
  const store =
    (caller: 'insert' | 'upsert' | 'replace') =>
    (binding: unknown, meta: unknown, document: unknown, options?: unknown): Result =>
      new ItemTarget(realm, caller, 'rw', binding, meta, options)[caller](document);
  const counter =
    (caller: string, by: string) =>
    (binding: unknown, meta: unknown): Result =>
      new ItemTarget(realm, caller, 'rw', binding, meta).count(by);

  return {
    get(binding: unknown, meta: unknown, options?: { cache?: unknown }): Result {
      const target = new ItemTarget(realm, 'get', 'r', binding, meta);
      const item = target.read(!options?.cache);
      return item ? { success: true, ...rowOf(target.table, target.id, item) } : refused('key_not_found');
    },
    insert: store('insert'),
    upsert: store('upsert'),
    replace: store('replace'),
    delete: (binding: unknown, meta: unknown): Result =>
      new ItemTarget(realm, 'delete', 'rw', binding, meta).delete(),
    touch(binding: unknown, meta: unknown): Result {
      const target = new ItemTarget(realm, 'touch', 'rw', binding, meta);
      return target.touch(target.expiry ?? 0);
    },
    increment: counter('increment', '1'),
    decrement: counter('decrement', '-1'),

    query(binding: unknown, query: Query): Iterable<Row> & { close(): void } {
      const table = tableBehind('query', binding);
      const cursor = new QueryCursor(table, query, () => realm.now());
      const found = rows(realm, table, cursor);
      // A script that was written for SQL++ closes its result, so this one can be closed too.
      return Object.assign(found, { close: (): void => void found.return() });
    },
  };
}

function rowOf(table: BoundTable, id: string, item: Item): Row {
  const { meta } = succeeded(table, id, item);
  return { meta: { ...meta, datatype: isBinary(item) ? 'binary' : 'json' }, doc: table.document(item) };
}

function* rows(realm: RealmView, table: BoundTable, cursor: QueryCursor): Generator<Row, void> {
  // Pages are fetched after `couchbase.query` has returned, so their errors need translating here.
  const nextPage = api(() => runSync(realm.running.operations, cursor.nextPage()));
  while (cursor.hasNextPage) {
    for (const item of nextPage()) yield rowOf(table, idOf(table.schema, item), item);
  }
}
