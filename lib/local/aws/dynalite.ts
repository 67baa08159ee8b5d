import { createRequire } from 'node:module';
import { sameAttribute } from '../../core/items/content.ts';
import type { Attribute, Item } from '../../core/items/item.ts';
import { AwsError } from './protocol.ts';

type Callback<T = void> = (error?: Error | null, value?: T) => void;

export interface Database {
  get(key: string, callback: Callback<Item>): void;
  put(key: string, item: Item, callback: Callback): void;
  del(key: string, callback: Callback): void;
}

interface Store {
  getItemDb(table: string): Database;
  getIndexDb(kind: string, table: string, index: string): Database;
}

interface Condition {
  type: string;
  name?: string;
  args: unknown[];
}

export interface Hooks {
  /** Called under the item's lock, so in the order of its writes. */
  changed(table: string, before: Item | undefined, after: Item | undefined): void;
  /** Gives the database that a global index's writes go to. */
  index(database: Database): Database;
}

type Run = (store: Store, input: object, callback: Callback<Record<string, unknown>>) => void;

// Dynalite's server has no hooks, so its actions are called directly.
const load = createRequire(import.meta.url);
const db = load('dynalite/db/index.js') as {
  create(options: object): Store;
  mapPath(path: unknown, item: Item): Attribute | undefined;
  createKey: (item: Item, table: object) => string;
  createIndexKey: (item: Item, table: object, keySchema: unknown) => string;
  updateIndexes: (
    store: Store,
    table: object,
    before: Item | null,
    after: Item | null,
    done: Callback,
  ) => void;
};
const validations = load('dynalite/validations/index.js') as {
  checkTypes(input: object, types: unknown): { _condition?: { expression: Condition } };
  checkValidations(input: object, types: unknown, custom: unknown, store: Store): void;
};

// Dynalite tells apart the items under one index key by 24 bits of a hash, so among thousands some replace
// each other. The item's whole key is added to that.
const { createKey, createIndexKey, updateIndexes } = db;
db.createIndexKey = (item, table, keySchema) =>
  createIndexKey(item, table, keySchema) + createKey(item, table);
db.updateIndexes = (store, table, before, after, done) => {
  const getIndexDb: Store['getIndexDb'] = (...names) => {
    const [index, suffix] = [store.getIndexDb(...names), createKey((after ?? before)!, table)];
    return {
      ...index,
      put: (key, item, callback) => index.put(key + suffix, item, callback),
      del: (key, callback) => index.del(key + suffix, callback),
    };
  };
  updateIndexes({ ...store, getIndexDb }, table, before, after, done);
};

export const ACTIONS = new Set(
  'BatchGetItem BatchWriteItem CreateTable DeleteItem DeleteTable DescribeTable GetItem ListTables ListTagsOfResource PutItem Query Scan TagResource UntagResource UpdateItem UpdateTable'.split(
    ' ',
  ),
);

/** An in-memory dynalite that tells of its writes. */
export class Dynalite {
  private readonly store = db.create({ createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 });

  async run(action: string, request: object, hooks: Hooks): Promise<Record<string, unknown>> {
    const file = `${action[0]!.toLowerCase()}${action.slice(1)}.js`;
    const { types, custom } = load(`dynalite/validations/${file}`) as { types: unknown; custom: unknown };
    try {
      const input = validations.checkTypes({ ...request }, types);
      validations.checkValidations(input, types, custom, this.store);
      return await new Promise((resolve, reject) => {
        const run = load(`dynalite/actions/${file}`) as Run;
        run(this.observed(hooks, input._condition?.expression), input, (error, output) =>
          error ? reject(error) : resolve(output!),
        );
      });
    } catch (error) {
      const { body } = error as { body?: { __type: string; message?: string; Message?: string } };
      throw body ? new AwsError(body.__type.replace(/.*#/, ''), body.message ?? body.Message ?? '') : error;
    }
  }

  private observed(hooks: Hooks, condition: Condition | undefined): Store {
    const { store } = this;
    const getItemDb = (table: string): Database => {
      const database = store.getItemDb(table);
      // Each write reads its item first.
      const read = new Map<string, Item | undefined>();
      const tell =
        (key: string, after: Item | undefined, callback: Callback): Callback =>
        (error) => {
          if (!error) hooks.changed(table, read.get(key), after);
          callback(error);
        };
      return {
        ...database,
        get: (key, callback) =>
          database.get(key, (error, item) => {
            read.set(key, item);
            if (condition) mend(condition, item ?? {});
            callback(error, item);
          }),
        put: (key, item, callback) => database.put(key, item, tell(key, item, callback)),
        del: (key, callback) => database.del(key, tell(key, undefined, callback)),
      };
    };
    const getIndexDb: Store['getIndexDb'] = (kind, ...names) =>
      kind === 'Global' ? hooks.index(store.getIndexDb(kind, ...names)) : store.getIndexDb(kind, ...names);
    return { ...store, getItemDb, getIndexDb };
  }
}

/** Dynalite finds no two maps or lists equal, so each `=` and `<>` is decided here and replaced by its answer. */
function mend(condition: Condition, item: Item): void {
  if (['and', 'or', 'not'].includes(condition.type))
    return condition.args.forEach((part) => mend(part as Condition, item));
  if (condition.type !== '=' && condition.type !== '<>') return;
  const [left, right] = condition.args.map(
    (arg) => (Array.isArray(arg) ? db.mapPath(arg, item) : arg) as Attribute | undefined,
  );
  if ((left?.M ?? left?.L) && right) condition.args = [{ BOOL: true }, { BOOL: sameAttribute(left, right) }];
}
