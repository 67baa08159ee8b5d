import type { Item } from '../../../core/items/item.ts';
import { AwsError, type Json } from '../protocol.ts';
import { fixDeepComparisons, fixIndexKeyCollisions } from './dynalite-fixes.ts';
import {
  db,
  loadAction,
  type Callback,
  type Condition,
  type Database,
  type Store,
} from './dynalite-internals.ts';

export interface DynaliteHooks {
  /** Dynalite holds the item's lock during this call, so one item's writes are reported in order. */
  onWrite(table: string, before: Item | undefined, after: Item | undefined): void;
  /** Returns the database that the request is to use in place of a global index's own. */
  wrapGlobalIndex(index: Database): Database;
}

export const DYNALITE_ACTIONS: ReadonlySet<string> = new Set([
  'BatchGetItem',
  'BatchWriteItem',
  'CreateTable',
  'DeleteItem',
  'DeleteTable',
  'DescribeTable',
  'GetItem',
  'ListTables',
  'ListTagsOfResource',
  'PutItem',
  'Query',
  'Scan',
  'TagResource',
  'UntagResource',
  'UpdateItem',
  'UpdateTable',
]);

fixIndexKeyCollisions();

/** An in-memory dynalite that reports its writes. */
export class Dynalite {
  private readonly store = db.create({ createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 });

  async run(actionName: string, input: Json, hooks: DynaliteHooks): Promise<Json> {
    const action = loadAction(actionName);
    try {
      const request = action.parse(input, this.store);
      const store = withHooks(this.store, hooks, request._condition?.expression);
      return await new Promise((resolve, reject) => {
        action.run(store, request, (error, output) => (error ? reject(error) : resolve(output)));
      });
    } catch (error) {
      throw toAwsError(error);
    }
  }
}

/** One request's view of the store. */
function withHooks(store: Store, hooks: DynaliteHooks, condition: Condition | undefined): Store {
  return {
    ...store,
    getItemDb: (table) => observeItems(store.getItemDb(table), table, hooks, condition),
    getIndexDb(kind, table, name) {
      const index = store.getIndexDb(kind, table, name);
      return kind === 'Global' ? hooks.wrapGlobalIndex(index) : index;
    },
  };
}

/** Dynalite reads every item before it writes it. That read supplies the old image, and precedes the condition. */
function observeItems(
  items: Database,
  table: string,
  hooks: DynaliteHooks,
  condition: Condition | undefined,
): Database {
  const oldImages = new Map<string, Item | undefined>();

  function reportThen(key: string, after: Item | undefined, callback: Callback): Callback {
    return (error) => {
      if (!error) hooks.onWrite(table, oldImages.get(key), after);
      callback(error);
    };
  }

  return {
    ...items,
    get(key, callback) {
      items.get(key, (error, item) => {
        oldImages.set(key, item);
        if (condition) fixDeepComparisons(condition, item ?? {});
        callback(error, item);
      });
    },
    put: (key, item, callback) => items.put(key, item, reportThen(key, item, callback)),
    del: (key, callback) => items.del(key, reportThen(key, undefined, callback)),
  };
}

/** An error that is meant for the client carries the body of its response. Any other is a bug, and is kept. */
function toAwsError(error: unknown): unknown {
  const { body } = error as { body?: { __type: string; message?: string; Message?: string } };
  if (!body) return error;
  const name = body.__type.replace(/.*#/, '');
  return new AwsError(name, body.message ?? body.Message ?? '');
}
