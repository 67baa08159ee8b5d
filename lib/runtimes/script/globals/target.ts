import { compareAndSwap, type SwapDecision, type SwapResult } from '../../bindings/compare-and-swap.ts';
import { addToCounter, totalIn } from '../../bindings/counter.ts';
import { runSync } from '../../bindings/steps.ts';
import type { BoundTable } from '../../bindings/table.ts';
import { SECOND } from '../../../core/clock.ts';
import { casOf, withoutMark } from '../../../core/items/content.ts';
import { HIDDEN_EXPIRY, withExpiry } from '../../../core/items/documents.ts';
import type { Item } from '../../../core/items/item.ts';
import { refused, succeeded, type Refused, type Result } from './results.ts';
import type { RealmView } from './realm-view.ts';
import { assertDocument, assertWritable, lastingMetadata, tableBehind } from './tables.ts';

/** What the item is to become, where undefined deletes it, or the result that refuses the operation. */
type ItemChange = { readonly next: Item | undefined } | Refused;

/** The item that a `couchbase.*` operation names with its binding and meta, and what can be done to it. */
export class ItemTarget {
  readonly table: BoundTable;
  readonly id: string;
  private readonly meta: Record<string, unknown>;
  private readonly recurse: boolean;

  constructor(
    private readonly realm: RealmView,
    private readonly caller: string,
    access: 'r' | 'rw',
    binding: unknown,
    meta: unknown,
    options?: unknown,
  ) {
    this.table = tableBehind(caller, binding);
    this.meta = (meta ?? {}) as Record<string, unknown>;
    const { id } = this.meta;
    if (id === undefined || id === '' || typeof id === 'function' || typeof id === 'symbol')
      throw this.misuse('the second argument must be an object with an "id".');
    if (access === 'rw') assertWritable(this.table);
    this.id = this.table.id(id);
    if (options && typeof options !== 'object') throw this.misuse('the options must be an object.');
    const recurse = (options as { self_recursion?: unknown } | undefined)?.self_recursion ?? false;
    if (typeof recurse !== 'boolean') throw this.misuse('self_recursion must be true or false.');
    this.recurse = recurse;
  }

  /** `meta.expiry_date` in seconds since 1970, rounded down as in Couchbase. */
  get expiry(): number | undefined {
    const date = this.meta['expiry_date'];
    if (date === undefined || date === null) return undefined;
    if (date instanceof Date && !Number.isNaN(date.getTime()))
      return Math.max(0, Math.floor(date.getTime() / SECOND));
    throw this.misuse('meta.expiry_date must be a valid Date.');
  }

  /** `meta.cas`, if it is given. As in Couchbase, a CAS of 0 counts as not given. */
  private get cas(): string | undefined {
    const cas = this.meta['cas'];
    if (cas === undefined || cas === null || cas === '0' || cas === '') return undefined;
    if (typeof cas === 'string') return cas;
    throw this.misuse('meta.cas must be a string.');
  }

  misuse(message: string): TypeError {
    return new TypeError(`couchbase.${this.caller}: ${message}`);
  }

  read(fresh = true): Item | undefined {
    return this.live(
      this.realm.running.operations.read(this.table.name, this.id, fresh ? 'fresh' : 'shared'),
    );
  }

  insert(document: unknown): Result {
    assertDocument(document, TypeError);
    const next = this.table.item(this.id, document, { expiry: this.expiry });
    return this.swap((item) => (item ? refused('key_already_exists') : { next }));
  }

  upsert(document: unknown): Result {
    const item = this.itemFor(document);
    this.write(item);
    return succeeded(this.table, this.id, item);
  }

  replace(document: unknown): Result {
    return this.overwrite(this.itemFor(document));
  }

  delete(): Result {
    return this.overwrite(undefined);
  }

  /** Sets the expiry whatever `meta.cas` says. */
  touch(expiry: number): Result {
    return this.swap((item) =>
      item ? { next: withExpiry(this.table.schema, withoutMark(item), expiry) } : refused('key_not_found'),
    );
  }

  /** Changes an item that must exist, and must match `meta.cas` if that is given. */
  modify(change: (item: Item) => ItemChange): Result {
    const { cas } = this;
    return this.swap((item) => {
      if (!item) return refused('key_not_found');
      return cas && cas !== casOf(item) ? refused('cas_mismatch') : change(item);
    });
  }

  /** Replaces or deletes an item that must exist, and must match `meta.cas` if that is given. */
  private overwrite(next: Item | undefined): Result {
    const { trigger } = this.realm.running;
    const isTrigger = trigger.kind === 'change' && this.table.isSource && trigger.id === this.id;
    if (this.cas !== undefined || !isTrigger) return this.modify(() => ({ next }));
    // A swap would overwrite a newer version of the triggering item. A plain write is merged with that version.
    const item = this.live(this.realm.running.operations.read(this.table.name, this.id, 'toSwap'));
    if (!item) return refused('key_not_found');
    this.write(next);
    return succeeded(this.table, this.id, next ?? item);
  }

  /** Adds to the document's `count`. */
  count(by: string): Result {
    const { table, id, realm } = this;
    const result = this.swapStored((stored) => {
      const decision = addToCounter({ table, id, field: 'count', by }, stored, realm.now());
      if (!decision) return { refusal: refused('not_number') };
      // In Couchbase, every write that gives no expiry removes it.
      const expires = table.schema.ttlAttribute === HIDDEN_EXPIRY && HIDDEN_EXPIRY in decision.next;
      return expires ? { next: withExpiry(table.schema, decision.next, 0) } : decision;
    });
    if ('refusal' in result) return result.refusal;
    return { ...succeeded(table, id, result.after!), doc: { count: totalIn(result.after, 'count') } };
  }

  /** Changes the item atomically. `change` sees no expired item. */
  private swap(change: (live: Item | undefined) => ItemChange): Result {
    const result = this.swapStored((stored) => {
      const decision = change(this.live(stored));
      return 'error' in decision ? { refusal: decision } : decision;
    });
    if ('refusal' in result) return result.refusal;
    // A delete reports the item that it removed.
    return succeeded(this.table, this.id, result.after ?? result.before!);
  }

  private swapStored(decide: (stored: Item | undefined) => SwapDecision<Refused>): SwapResult<Refused> {
    const { table, id, recurse } = this;
    return runSync(this.realm.running.operations, compareAndSwap({ table, id, recurse, decide }));
  }

  private itemFor(document: unknown): Item {
    assertDocument(document, TypeError);
    const { realm, table, id, expiry } = this;
    return table.item(id, document, { ...lastingMetadata(realm, table, id), expiry });
  }

  private write(item: Item | undefined): void {
    this.realm.running.operations.write(this.table.name, this.id, item && JSON.stringify(item), this.recurse);
  }

  private live(item: Item | undefined): Item | undefined {
    return this.table.live(item, this.realm.now());
  }
}
