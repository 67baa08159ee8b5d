import type { TableSchema } from '../../core/items/item.ts';

/** Where an item is. */
export interface Address {
  readonly table: TableSchema;
  readonly id: string;
  /** Both as one string, for maps. */
  readonly cacheKey: string;
}

export function addressOf(table: TableSchema, id: string): Address {
  return { table, id, cacheKey: cacheKeyOf(table.name, id) };
}

export function cacheKeyOf(table: string, id: string): string {
  return `${table} ${id}`;
}
