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

/**
 * Why an operation can be refused, by the flag that scripts test. The names are Couchbase's, and the codes are
 * those of its wire protocol.
 */
const REFUSALS = {
  key_not_found: { code: 0x01, name: 'LCB_KEY_ENOENT', text: 'No document has this key' },
  key_already_exists: { code: 0x02, name: 'LCB_KEY_EEXISTS', text: 'A document already has this key' },
  cas_mismatch: {
    code: 0x02,
    name: 'LCB_KEY_EEXISTS',
    text: 'The document has changed since its CAS was read',
  },
  field_not_found: { code: 0xc0, name: 'LCB_ERR_SUBDOC_PATH_NOT_FOUND', text: 'Nothing is at this path' },
  field_already_exists: {
    code: 0xc9,
    name: 'LCB_ERR_SUBDOC_PATH_EXISTS',
    text: 'The path or the value exists already',
  },
  not_number: {
    code: 0xc1,
    name: 'LCB_DELTA_BADVAL',
    text: 'The document must be an object, and its count a number',
  },
};

export function refused(flag: keyof typeof REFUSALS, path?: string): Refused {
  const { code, name, text } = REFUSALS[flag];
  const desc = path === undefined ? text : `${text}: ${JSON.stringify(path)}`;
  return { success: false, error: { code, name, desc, [flag]: true } };
}

export function succeeded(table: BoundTable, id: string, item: Item): Succeeded {
  const meta: Succeeded['meta'] = { id, cas: casOf(item) };
  const expiry = expiryOf(table.schema, item);
  if (expiry > 0) meta['expiry_date'] = new Date(expiry * SECOND);
  return { success: true, meta };
}
