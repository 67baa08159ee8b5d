import type { BoundTable } from '../../bindings/table.ts';
import { SECOND } from '../../../core/clock.ts';
import { casOf } from '../../../core/items/content.ts';
import { expiryOf } from '../../../core/items/documents.ts';
import type { Item } from '../../../core/items/item.ts';

export interface Refused {
  readonly success: false;
  readonly error: Record<string, unknown>;
}

export interface Succeeded {
  readonly success: true;
  readonly meta: Record<string, unknown>;
  readonly doc?: unknown;
}

export type Result = Succeeded | Refused;

/** By the flag that scripts test. The names are Couchbase's, and the codes those of its wire protocol. */
const REFUSALS = {
  key_not_found: [0x01, 'LCB_KEY_ENOENT', 'No document has this key'],
  key_already_exists: [0x02, 'LCB_KEY_EEXISTS', 'A document already has this key'],
  cas_mismatch: [0x02, 'LCB_KEY_EEXISTS', 'The document has changed since its CAS was read'],
  field_not_found: [0xc0, 'LCB_ERR_SUBDOC_PATH_NOT_FOUND', 'Nothing is at this path'],
  field_already_exists: [0xc9, 'LCB_ERR_SUBDOC_PATH_EXISTS', 'The path or the value exists already'],
  not_number: [0xc1, 'LCB_DELTA_BADVAL', 'The document must be an object, and its count a number'],
} as const;

export function refused(flag: keyof typeof REFUSALS, path?: string): Refused {
  const [code, name, text] = REFUSALS[flag];
  const desc = path === undefined ? text : `${text}: ${JSON.stringify(path)}`;
  return { success: false, error: { code, name, desc, [flag]: true } };
}

export function succeeded(table: BoundTable, id: string, item: Item): Succeeded {
  const expiry = expiryOf(table.schema, item);
  return {
    success: true,
    meta: { id, cas: casOf(item), ...(expiry > 0 && { expiry_date: new Date(expiry * SECOND) }) },
  };
}
