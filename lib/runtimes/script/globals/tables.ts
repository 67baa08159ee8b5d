import type { BoundTable } from '../../bindings/table.ts';
import { xattrsOf, type Metadata } from '../../../core/items/documents.ts';
import { RESERVED, type Item } from '../../../core/items/item.ts';
import { api, EventingError } from './errors.ts';
import type { RealmView } from './realm-view.ts';

/** The table behind each proxy. A property of the proxy could not hold it, as every property is an item. */
const tables = new WeakMap<object, BoundTable>();

/** A table binding as a script sees it: `table[key]` can be read, assigned and deleted. */
export function tableGlobal(realm: RealmView, table: BoundTable): object {
  const read = (key: string): unknown => {
    const stored = realm.running.operations.read(table.name, table.id(key), 'shared');
    const item = table.live(stored, realm.now());
    return item && table.document(item);
  };
  const describe = (): string => `[table ${table.alias}]`;
  const proxy = new Proxy(Object.create(null) as object, {
    get: api((_, key) => {
      if (typeof key === 'string') return read(key);
      return key === Symbol.toPrimitive ? describe : undefined;
    }),
    has: api((_, key) => typeof key === 'string' && read(key) !== undefined),
    set: api((_, key, document) => {
      assertWritable(table);
      assertDocument(document, EventingError);
      if (typeof key === 'symbol') throw new EventingError('A key cannot be a symbol.');
      const id = table.id(key);
      const json = table.json(id, document, lastingMetadata(realm, table, id));
      realm.running.operations.write(table.name, id, json, false);
      return true;
    }),
    deleteProperty: api((_, key) => {
      assertWritable(table);
      realm.running.operations.write(table.name, table.id(key), undefined, false);
      return true;
    }),
  });
  tables.set(proxy, table);
  return proxy;
}

export function isTable(value: unknown): boolean {
  return tables.has(value as object);
}

export function tableBehind(caller: string, binding: unknown): BoundTable {
  const table = tables.get(binding as object);
  if (table) return table;
  throw new TypeError(`couchbase.${caller}: the first argument must be a table binding.`);
}

export function assertWritable({ writable, alias }: BoundTable): void {
  if (!writable) throw new EventingError(`The binding ${alias} is read-only.`);
}

export function assertDocument(document: unknown, Kind: new (message: string) => Error): void {
  if (document === undefined) throw new Kind('A document cannot be undefined.');
  if (typeof document === 'function' || typeof document === 'symbol')
    throw new Kind(`A document cannot be a ${typeof document}.`);
}

/**
 * The metadata that an item keeps when its whole document is replaced. In Couchbase that is its xattrs, and only
 * on the source. For a script that never mentions xattrs no read is made, so only the triggering item keeps them.
 */
export function lastingMetadata(realm: RealmView, table: BoundTable, id: string): Metadata | undefined {
  if (!table.isSource) return undefined;
  const { trigger, operations } = realm.running;
  let item: Item | undefined;
  if (realm.mentionsXattrs) item = table.live(operations.read(table.name, id, 'toSwap'), realm.now());
  else if (trigger.kind === 'change' && trigger.id === id) item = trigger.item;
  return item?.[RESERVED] && { xattrs: xattrsOf(item, table.codec) };
}
