import { keyValues } from '../bindings/key.ts';
import type { Change, Trigger } from '../calls/trigger.ts';
import { SECOND } from '../clock.ts';
import { casOf } from '../items/content.ts';
import { expiryOf, isBinary, toDocument, xattrsOf } from '../items/documents.ts';
import type { TableSchema } from '../items/item.ts';
import { parse } from '../items/json.ts';
import { scriptDialect } from '../items/values.ts';
import type { SourceSpec } from '../spec/spec.ts';
import type { Revision } from '../state/control.ts';

/** What a script's handler is called with. */
export function handlerArguments(trigger: Trigger, { tables, spec: { source } }: Revision): unknown[] {
  if (trigger.kind === 'deploy') return [{ reason: trigger.reason, delay: trigger.delay }];
  if (trigger.kind === 'timer') return [parse(trigger.context)];
  const table = tables[source.table]!;
  const meta = metaOf(table, source, trigger);
  if (!trigger.item) return [meta, { expired: trigger.expired === true }];
  return [toDocument(table, trigger.item, scriptDialect), meta, xattrsOf(trigger.item, scriptDialect)];
}

function metaOf(table: TableSchema, source: SourceSpec, { id, item, previous }: Change): object {
  const expiration = item ? expiryOf(table, item) : 0;
  let cas: unknown;
  let decoded: unknown;
  const meta = {
    id,
    // Hashing the item would cost more than most handlers do.
    get cas(): unknown {
      return (cas ??= casOf(item ?? previous ?? {}));
    },
    set cas(value: unknown) {
      Object.defineProperty(this, 'cas', { value, writable: true });
    },
    expiration,
    ...(expiration > 0 && { expiry_date: new Date(expiration * SECOND) }),
    ...(item && { datatype: isBinary(item) ? 'binary' : 'json' }),
    keyspace: {
      bucket_name: source.table,
      scope_name: '_default',
      collection_name: '_default',
      ...source.keyspace,
    },
    key: keyValues(table, id, scriptDialect),
  };
  // Not enumerable: scripts store and log their meta, and a whole document would come along.
  const get = (): unknown => (decoded ??= previous && toDocument(table, previous, scriptDialect));
  return Object.defineProperty(meta, 'previous', { get, set: setPrevious, configurable: true });
}

/** Couchbase's meta has no `previous`, so a script may use the name for a field of its own. */
function setPrevious(this: object, value: unknown): void {
  Object.defineProperty(this, 'previous', { value, writable: true, enumerable: true });
}
