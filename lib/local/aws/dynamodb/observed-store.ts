import type { Item } from '../../../core/items/item.ts';
import { fixDeepComparisons } from './dynalite-fixes.ts';
import type { Callback, Condition, Database, Store } from './dynalite-internals.ts';

export interface StoreHooks {
  /** No other request can write the item during this call, so one item's writes are reported in order. */
  onWrite(table: string, before: Item | undefined, after: Item | undefined): void;
  /** Returns the database that the request is to use in place of a global index's own. */
  wrapGlobalIndex(index: Database): Database;
}

/** An item that a request has looked up by its key. Dynalite also does so before every write. */
export interface ItemAccess {
  readonly table: string;
  /** Dynalite's form of the key, which is the same however a number in it was spelt. */
  readonly key: string;
  readonly before: Item | undefined;
  /** Set once the item is written or deleted. */
  written?: { readonly after: Item | undefined };
}

/** What one request has touched. */
export class AccessLog {
  readonly items: ItemAccess[] = [];
  /** The items or index entries that a query or a scan has gone through, in order. */
  readonly scanned: Item[] = [];
}

/** One request's view of the store. It fills `log` and calls the hooks. */
export function observeStore(store: Store, hooks: StoreHooks, log: AccessLog, condition?: Condition): Store {
  return {
    ...store,
    getItemDb: (table) => observeItems(store.getItemDb(table), table, hooks, log, condition),
    getIndexDb(kind, table, name) {
      const index = observeScans(store.getIndexDb(kind, table, name), log);
      return kind === 'Global' ? hooks.wrapGlobalIndex(index) : index;
    },
  };
}

function observeScans(database: Database, log: AccessLog): Database {
  return {
    ...database,
    createValueStream: (range) =>
      database.createValueStream(range).on('data', (item: Item) => log.scanned.push(item)),
  };
}

/** Dynalite reads every item before it writes it. That read supplies the old image, and precedes the condition. */
function observeItems(
  items: Database,
  table: string,
  hooks: StoreHooks,
  log: AccessLog,
  condition: Condition | undefined,
): Database {
  const accesses = new Map<string, ItemAccess>();

  function reportThen(key: string, after: Item | undefined, callback: Callback): Callback {
    return (error) => {
      const access = accesses.get(key);
      if (access && !error) {
        access.written = { after };
        hooks.onWrite(table, access.before, after);
      }
      callback(error);
    };
  }

  return {
    ...observeScans(items, log),
    get(key, callback) {
      items.get(key, (error, item) => {
        const access = { table, key, before: item };
        accesses.set(key, access);
        log.items.push(access);
        if (condition) fixDeepComparisons(condition, item ?? {});
        callback(error, item);
      });
    },
    put: (key, item, callback) => items.put(key, item, reportThen(key, item, callback)),
    del: (key, callback) => items.del(key, reportThen(key, undefined, callback)),
  };
}
