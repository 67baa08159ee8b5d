import type { TableSchema } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import { decode, type ValueCodec } from '../../core/items/values.ts';

/** `meta.key`: the item's key attributes by name. */
export function keyValues(schema: TableSchema, id: string, codec: ValueCodec): Record<string, unknown> {
  return decode({ M: keyOf(schema, id) }, codec) as Record<string, unknown>;
}
