import { promisify } from 'node:util';
import type { Item } from '../../../core/items/item.ts';
import type { Callback, Database, Store } from './dynalite-internals.ts';

/** Holds back the writes of one action of a transaction, to its item and to the indexes, until the commit. */
export class StagedWrites {
  /** The item that the action would store. */
  item?: Item;
  private readonly writes: ((done: Callback) => void)[] = [];

  /** Returns a view of the store in which reads are real, and writes only seem to succeed. */
  wrap(store: Store): Store {
    return {
      ...store,
      getItemDb: (table) => this.holdBack(store.getItemDb(table), true),
      getIndexDb: (...names) => this.holdBack(store.getIndexDb(...names), false),
    };
  }

  async commit(): Promise<void> {
    await Promise.all(this.writes.map((write) => promisify(write)()));
  }

  private holdBack(database: Database, isTable: boolean): Database {
    return {
      ...database,
      put: (key, item, callback) => {
        if (isTable) this.item = item;
        this.writes.push((done) => database.put(key, item, done));
        callback();
      },
      del: (key, callback) => {
        this.writes.push((done) => database.del(key, done));
        callback();
      },
    };
  }
}
