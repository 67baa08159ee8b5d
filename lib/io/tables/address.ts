import type { TableSchema } from '../../core/items/item.ts';

/** Where an item is. */
export interface Address {
  readonly table: TableSchema;
  readonly id: string;
  /** Both as one string, for maps. */
  readonly slot: string;
}

export function addressOf(table: TableSchema, id: string): Address {
  return { table, id, slot: slotOf(table.name, id) };
}

export function slotOf(table: string, id: string): string {
  return `${table} ${id}`;
}
