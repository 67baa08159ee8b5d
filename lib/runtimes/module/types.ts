import type { Query } from '../../io/tables/query.ts';

/** An item's id (`meta.id`), the values of its key in order, or an object that has its key attributes. */
export type Key<T> = string | number | bigint | Uint8Array | readonly [KeyPart, KeyPart] | Partial<T>;
type KeyPart = string | number | bigint | Uint8Array;

export interface ItemMeta {
  /** The key's text. With a sort key, the JSON array of both parts. */
  readonly id: string;
  /** The key attributes by name. */
  readonly key: Readonly<Record<string, unknown>>;
}

export interface UpdateMeta<T> extends ItemMeta {
  /** The same each time this change is delivered, and different for every other change. */
  readonly eventId: string;
  /** When the item changed, rounded down to the second. In a backfill, when the item was read. */
  readonly time: Date;
  /** The item before this change. Undefined for a new item, and in a backfill. */
  readonly previous: T | undefined;
}

export interface DeleteMeta<T> extends UpdateMeta<T> {
  /** DynamoDB's TTL deleted the item. */
  readonly expired: boolean;
}

export interface DeployAction {
  readonly reason: 'deploy' | 'resume';
  /** The milliseconds spent paused; 0 on deploy. */
  readonly delay: number;
}

export interface ReadableTable<T> {
  /** May be up to a second old unless `fresh`, and always shows this batch's writes. */
  get(key: Key<T>, options?: { readonly fresh?: boolean }): Promise<T | undefined>;
  /** Fetches a page at a time, as the loop asks for more. */
  query(query: Query): AsyncIterable<{ readonly meta: ItemMeta; readonly doc: T }>;
}

export interface WriteOptions {
  /** Sets the table's TTL attribute. */
  readonly expiresAt?: Date;
}

type NumberField<T> = { [Field in keyof T & string]-?: number extends T[Field] ? Field : never }[keyof T &
  string];

export interface WritableTable<T> extends ReadableTable<T> {
  put(key: Key<T>, doc: T, options?: WriteOptions): Promise<void>;
  delete(key: Key<T>): Promise<void>;
  /** Writes only if there is no such item, and says whether it did. */
  insert(key: Key<T>, doc: T, options?: WriteOptions): Promise<boolean>;
  /** Adds atomically, from 0, and gives the new total. The field is `count` and the amount 1 unless given. */
  increment(key: Key<T>, field?: NumberField<T>, by?: number): Promise<number>;
  /**
   * Replaces the item atomically with what `change` returns, and gives that. `change` runs again if another
   * writer came between. If it returns undefined, the item is left alone.
   */
  update(
    key: Key<T>,
    change: (current: T | undefined) => T | undefined | Promise<T | undefined>,
  ): Promise<T | undefined>;
}
