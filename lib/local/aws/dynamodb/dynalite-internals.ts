// Dynalite's server has no hooks, so its inner modules are called directly. It ships no types for them.
import { createRequire } from 'node:module';
import type { Readable } from 'node:stream';
import type { Attribute, Item } from '../../../core/items/item.ts';
import type { Json } from '../protocol.ts';

export type Callback<T = void> = (error?: Error | null, value?: T) => void;

/** The items of one table or one index. */
export interface Database {
  get(key: string, callback: Callback<Item>): void;
  put(key: string, item: Item, callback: Callback): void;
  del(key: string, callback: Callback): void;
  /** The items in a range of keys, for a query or a scan. */
  createValueStream(range: object): Readable;
}

/** Every table and index. An action reaches its data only through the store that it is given. */
export interface Store {
  getItemDb(table: string): Database;
  /** Writes spell the kind with a capital, and reads without. */
  getIndexDb(kind: 'Global' | 'Local' | 'global' | 'local', table: string, index: string): Database;
}

/** A node of a parsed ConditionExpression. An argument is a condition, a value, or a path as an array. */
export interface Condition {
  type: string;
  args: unknown[];
}

/** A request that dynalite has validated, and whose expressions it has parsed. */
export interface ParsedRequest {
  readonly _condition?: { readonly expression: Condition };
}

interface Action {
  parse(request: object, store: Store): ParsedRequest;
  run(store: Store, request: ParsedRequest, callback: (error: Error | null, output: Json) => void): void;
}

const load = createRequire(import.meta.url);

export const db = load('dynalite/db/index.js') as {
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
  checkTypes(request: object, types: unknown): ParsedRequest;
  checkValidations(request: object, types: unknown, custom: unknown, store: Store): void;
};

/** Loads dynalite's code for an action such as `PutItem`. */
export function loadAction(name: string): Action {
  const file = `${name.charAt(0).toLowerCase()}${name.slice(1)}.js`;
  const { types, custom } = load(`dynalite/validations/${file}`) as { types: unknown; custom: unknown };
  return {
    parse(request, store) {
      const parsed = validations.checkTypes({ ...request }, types);
      validations.checkValidations(parsed, types, custom, store);
      return parsed;
    },
    run: load(`dynalite/actions/${file}`) as Action['run'],
  };
}
