import type { BoundTable } from '../../bindings/table.ts';
import { SECOND } from '../../clock.ts';
import { casOf } from '../../items/content.ts';
import { expiryOf } from '../../items/documents.ts';
import type { Item } from '../../items/item.ts';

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

/** Couchbase gives this code for each of the three. */
const CODE = 272;

export const keyNotFound = (): Refused =>
  refused('LCB_KEY_ENOENT', 'No document has this key', { key_not_found: true });
export const keyExists = (): Refused =>
  refused('LCB_KEY_EEXISTS', 'A document already has this key', { key_already_exists: true });
export const casMismatch = (): Refused =>
  refused('LCB_KEY_EEXISTS', 'The document has changed since its CAS was read', { cas_mismatch: true });

export function refused(name: string, desc: string, flags: Record<string, boolean>, code = CODE): Refused {
  return { success: false, error: { code, name, desc, ...flags } };
}

export function succeeded(table: BoundTable, id: string, item: Item): Succeeded {
  const expiry = expiryOf(table.schema, item);
  return {
    success: true,
    meta: { id, cas: casOf(item), ...(expiry > 0 && { expiry_date: new Date(expiry * SECOND) }) },
  };
}
