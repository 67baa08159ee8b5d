import type { BoundTable } from '../../bindings/table.ts';
import { TableError } from '../../../core/errors.ts';
import { HIDDEN_EXPIRY, isBinary } from '../../../core/items/documents.ts';
import { parseNumber } from '../../../core/items/exact-number.ts';
import type { Item } from '../../../core/items/item.ts';
import { idOf } from '../../../core/items/keys.ts';
import { firstPage, type Query, type QueryInput } from '../../../io/tables/query.ts';
import { api } from './errors.ts';
import { refused, succeeded, type Result, type Succeeded } from './results.ts';
import type { RealmView } from './realm-view.ts';
import { tableBehind } from './tables.ts';
import { ItemTarget } from './target.ts';

type Row = Pick<Succeeded, 'meta' | 'doc'>;

/** The members of `couchbase` that work on whole documents. */
export function documentOperations(realm: RealmView): Record<string, (...args: never[]) => unknown> {
  const store =
    (caller: 'insert' | 'upsert' | 'replace') =>
    (binding: unknown, meta: unknown, document: unknown, options?: unknown): Result =>
      new ItemTarget(realm, caller, 'rw', binding, meta, options)[caller](document);
  const counter =
    (caller: string, by: string) =>
    (binding: unknown, meta: unknown): Result =>
      count(realm, new ItemTarget(realm, caller, 'rw', binding, meta), by);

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
      const found = rows(realm, table, firstPage(table.schema, query), query.limit ?? Infinity);
      // The code around a former SQL++ statement calls this.
      return Object.assign(found, { close: (): void => void found.return() });
    },
  };
}

function count(realm: RealmView, target: ItemTarget, by: string): Result {
  const { table, id } = target;
  let item: Item;
  try {
    item = realm.running.operations.add(table.name, id, 'count', by);
  } catch (error) {
    if (error instanceof TableError && error.code === 'NOT_A_NUMBER') return refused('not_number');
    throw error;
  }
  // In Couchbase, every write that gives no expiry removes it.
  const expires = table.schema.ttlAttribute === HIDDEN_EXPIRY && HIDDEN_EXPIRY in item;
  const touched = expires ? target.touch(0) : undefined;
  const result = touched?.success ? touched : succeeded(table, id, item);
  return { ...result, doc: { count: parseNumber(item['count']!.N!) } };
}

function rowOf(table: BoundTable, id: string, item: Item): Row {
  const { meta } = succeeded(table, id, item);
  return { meta: { ...meta, datatype: isBinary(item) ? 'binary' : 'json' }, doc: table.document(item) };
}

function* rows(realm: RealmView, table: BoundTable, first: QueryInput, limit: number): Generator<Row, void> {
  const fetch = api((request: QueryInput) => realm.running.operations.query(request));
  for (let request: QueryInput | undefined = first; request;) {
    const { items, next } = fetch(request);
    for (const item of items.filter((each) => table.live(each, realm.now()))) {
      yield rowOf(table, idOf(table.schema, item), item);
      if (--limit === 0) return;
    }
    request = next;
  }
}
