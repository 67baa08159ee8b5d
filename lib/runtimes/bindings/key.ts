import type { TableSchema } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import { decode, type Dialect } from '../../core/items/values.ts';

/** `meta.key`: the item's key attributes by name. */
export function keyValues(schema: TableSchema, id: string, dialect: Dialect): Record<string, unknown> {
  return decode({ M: keyOf(schema, id) }, dialect) as Record<string, unknown>;
}
