import { keyValues } from '../bindings/key.ts';
import { lazy } from '../bindings/lazy.ts';
import type { Change, Trigger } from '../../core/trigger.ts';
import { SECOND } from '../../core/clock.ts';
import { casOf } from '../../core/items/content.ts';
import { expiryOf, isBinary, toDocument, xattrsOf } from '../../core/items/documents.ts';
import type { TableSchema } from '../../core/items/item.ts';
import { parse } from '../../core/items/json.ts';
import { scriptCodec } from '../../core/items/values.ts';
import type { SourceSpec } from '../../core/spec/spec.ts';
import type { Revision } from '../../engine/state/control.ts';

/** What a script's handler is called with. */
export function handlerArguments(trigger: Trigger, { tables, spec: { source } }: Revision): unknown[] {
  if (trigger.kind === 'deploy') return [{ reason: trigger.reason, delay: trigger.delay }];
  if (trigger.kind === 'timer') return [parse(trigger.context)];
  const table = tables[source.table]!;
  const meta = new Meta(table, source, trigger);
  if (!trigger.item) return [meta, { expired: trigger.expired === true }];
  return [toDocument(table, trigger.item, scriptCodec), meta, xattrsOf(trigger.item, scriptCodec)];
}

/** The `meta` argument of OnUpdate and OnDelete. */
class Meta {
  readonly #table: TableSchema;
  readonly #change: Change;
  // The CAS is a hash of the item, which costs more than most handlers do, so it is computed only if it is read.
  static readonly #defineCas = lazy('cas', (meta: Meta) =>
    casOf(meta.#change.item ?? meta.#change.previous ?? {}),
  );
  // Scripts store and log their meta. These are not enumerable, so that neither a whole document nor fields
  // that Couchbase lacks go with it. They sit on the prototype, and so cost nothing until they are read.
  static {
    const previous = (meta: Meta): unknown =>
      meta.#change.previous && toDocument(meta.#table, meta.#change.previous, scriptCodec);
    lazy('previous', previous, false)(Meta.prototype);
    lazy('eventId', (meta: Meta) => meta.#change.eventId, false)(Meta.prototype);
    lazy('time', (meta: Meta) => new Date(meta.#change.time), false)(Meta.prototype);
  }
  [field: string]: unknown;

  constructor(table: TableSchema, source: SourceSpec, change: Change) {
    const { id, item } = change;
    const expiration = item ? expiryOf(table, item) : 0;
    this.#table = table;
    this.#change = change;
    this['id'] = id;
    Meta.#defineCas(this);
    this['expiration'] = expiration;
    if (expiration > 0) this['expiry_date'] = new Date(expiration * SECOND);
    if (item) this['datatype'] = isBinary(item) ? 'binary' : 'json';
    this['keyspace'] = source.keyspace
      ? { ...source.keyspace }
      : { bucket_name: source.table, scope_name: '_default', collection_name: '_default' };
    this['key'] = keyValues(table, id, scriptCodec);
  }
}
