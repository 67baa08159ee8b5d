import { isBinary, withExpiry } from '../../items/documents.ts';
import type { Item } from '../../items/item.ts';
import { withoutMark } from '../../items/content.ts';
import { parseNumber } from '../../items/exact-number.ts';
import { idOf } from '../../items/keys.ts';
import { firstPage, type Query, type QueryInput } from '../../tables/query.ts';
import type { BoundTable } from '../../bindings/table.ts';
import { api } from './errors.ts';
import { keyExists, keyNotFound, succeeded, type Result, type Succeeded } from './results.ts';
import type { Scope } from './scope.ts';
import { tableBehind } from './tables.ts';
import { Target } from './target.ts';

/** The members of `couchbase` that work on whole documents. */
export function documentOperations(scope: Scope): Record<string, (...args: never[]) => unknown> {
  const itemFor = (target: Target, document: unknown): Item =>
    target.table.item(target.id, document, { expiry: target.expiry });

  const counter =
    (caller: string, by: string) =>
    (binding: unknown, meta: unknown): Result => {
      const { table, id } = new Target(scope, caller, 'rw', binding, meta);
      const item = scope.running.operations.add(table.name, id, 'count', by);
      return { ...succeeded(table, id, item), doc: { count: parseNumber(item['count']!.N!) } };
    };

  return {
    get(binding: unknown, meta: unknown, options?: { cache?: unknown }): Result {
      const target = new Target(scope, 'get', 'r', binding, meta);
      const item = target.read(options?.cache !== true);
      return item ? found(target.table, target.id, item) : keyNotFound();
    },

    insert(binding: unknown, meta: unknown, document: unknown, options?: unknown): Result {
      const target = new Target(scope, 'insert', 'rw', binding, meta);
      const next = itemFor(target, document);
      return target.swap(undefined, options, (item) => (item ? keyExists() : { next }));
    },

    upsert(binding: unknown, meta: unknown, document: unknown, options?: unknown): Result {
      const target = new Target(scope, 'upsert', 'rw', binding, meta);
      const item = itemFor(target, document);
      target.write(item, options);
      return succeeded(target.table, target.id, item);
    },

    replace(binding: unknown, meta: unknown, document: unknown, options?: unknown): Result {
      const target = new Target(scope, 'replace', 'rw', binding, meta);
      return target.overwrite(itemFor(target, document), options);
    },

    delete(binding: unknown, meta: unknown, options?: unknown): Result {
      return new Target(scope, 'delete', 'rw', binding, meta).overwrite(undefined, options);
    },

    touch(binding: unknown, meta: unknown, options?: unknown): Result {
      const target = new Target(scope, 'touch', 'rw', binding, meta);
      return target.modify(
        options,
        (item) => ({ next: withExpiry(target.table.schema, withoutMark(item), target.expiry ?? 0) }),
        '',
      );
    },

    increment: counter('increment', '1'),
    decrement: counter('decrement', '-1'),

    query(binding: unknown, query: Query): Iterable<Pick<Succeeded, 'meta' | 'doc'>> {
      const table = tableBehind('query', binding);
      return rows(scope, table, firstPage(table.schema, query), query.limit ?? Infinity);
    },
  };
}

function found(table: BoundTable, id: string, item: Item): Succeeded {
  const { meta } = succeeded(table, id, item);
  return {
    success: true,
    meta: { ...meta, datatype: isBinary(item) ? 'binary' : 'json' },
    doc: table.document(item),
  };
}

function* rows(
  scope: Scope,
  table: BoundTable,
  first: QueryInput,
  limit: number,
): Generator<Pick<Succeeded, 'meta' | 'doc'>> {
  const fetch = api((request: QueryInput) => scope.running.operations.query(request));
  for (let request: QueryInput | undefined = first; request;) {
    const { items, next } = fetch(request);
    for (const item of items.filter((each) => table.live(each, scope.now()))) {
      const { meta, doc } = found(table, idOf(table.schema, item), item);
      yield { meta, doc };
      if (--limit === 0) return;
    }
    request = next;
  }
}
