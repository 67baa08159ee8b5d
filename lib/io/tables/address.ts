import type { TableSchema } from '../../core/items/item.ts';

/** Where an item is. */
export interface Address {
  readonly table: TableSchema;
  readonly id: string;
  /** The table's name and the id as one string, which identifies the item in a map. */
  readonly cacheKey: string;
}

export function addressOf(table: TableSchema, id: string): Address {
  return { table, id, cacheKey: cacheKeyOf(table.name, id) };
}

export function cacheKeyOf(table: string, id: string): string {
  return `${table} ${id}`;
}
