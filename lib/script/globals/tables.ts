import type { BoundTable } from '../../bindings/table.ts';
import { api, EventingError } from './errors.ts';
import type { Scope } from './scope.ts';

const tables = new WeakMap<object, BoundTable>();

/** `table[key]`: read, assign and `delete`. */
export function tableGlobal(scope: Scope, table: BoundTable): object {
  const read = (key: string): unknown => {
    const item = table.live(scope.running.operations.read(table.name, table.id(key), false), scope.now());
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
      const id = table.idToWrite(key);
      scope.running.operations.write(table.name, id, table.item(id, document), false);
      return true;
    }),
    deleteProperty: api((_, key) => {
      scope.running.operations.write(table.name, table.idToWrite(key), undefined, false);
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
  throw new EventingError(`couchbase.${caller}: the first argument must be a table binding.`);
}
