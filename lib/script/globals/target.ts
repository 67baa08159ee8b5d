import type { BoundTable } from '../../bindings/table.ts';
import { casOf } from '../../items/content.ts';
import { expirySeconds } from '../../items/documents.ts';
import type { Item } from '../../items/item.ts';
import { EventingError } from './errors.ts';
import { casMismatch, keyNotFound, succeeded, type Refused, type Result } from './results.ts';
import type { Scope } from './scope.ts';
import { tableBehind } from './tables.ts';

/** The item that the `(binding, meta)` of a `couchbase.*` operation names. */
export class Target {
  readonly table: BoundTable;
  readonly id: string;
  private readonly meta: Record<string, unknown>;

  constructor(
    private readonly scope: Scope,
    caller: string,
    access: 'r' | 'rw',
    binding: unknown,
    meta: unknown,
  ) {
    this.table = tableBehind(caller, binding);
    this.meta = (meta ?? {}) as Record<string, unknown>;
    const { id } = this.meta;
    if (id === undefined)
      throw new EventingError(`couchbase.${caller}: the second argument must be an object with an "id".`);
    this.id = access === 'rw' ? this.table.idToWrite(id) : this.table.id(id);
  }

  /** Epoch seconds. */
  get expiry(): number | undefined {
    const date = this.meta['expiry_date'];
    return date === undefined || date === null ? undefined : expirySeconds(date, 'meta.expiry_date');
  }

  /** Couchbase takes a CAS of 0 for none. */
  get cas(): string | undefined {
    const cas = this.meta['cas'];
    if (cas === undefined || cas === null || cas === '0' || cas === '') return undefined;
    if (typeof cas === 'string') return cas;
    throw new EventingError('meta.cas must be a string.');
  }

  /** Whether this is the item whose change is being handled. */
  get isTrigger(): boolean {
    const { trigger } = this.scope.running;
    return trigger.kind === 'change' && this.table.isSource && trigger.id === this.id;
  }

  read(fresh = true): Item | undefined {
    return this.live(this.scope.running.operations.read(this.table.name, this.id, fresh));
  }

  live(item: Item | undefined): Item | undefined {
    return this.table.live(item, this.scope.now());
  }

  write(item: Item | undefined, options: unknown): void {
    this.scope.running.operations.write(this.table.name, this.id, item, recurses(options));
  }

  /** Swaps the item until `change` refuses or no other writer comes between. `stored` is the first guess. */
  swap(
    stored: Item | undefined,
    options: unknown,
    change: (live: Item | undefined) => { next: Item | undefined } | Refused,
  ): Result {
    for (;;) {
      const decision = change(this.live(stored));
      if ('error' in decision) return decision;
      const { done, current } = this.scope.running.operations.swap(
        this.table.name,
        this.id,
        stored,
        decision.next,
        recurses(options),
      );
      if (done) return succeeded(this.table, this.id, current ?? stored!);
      stored = current;
    }
  }

  /** Changes an item that must exist, and must match `meta.cas` if that is given. */
  modify(
    options: unknown,
    change: (item: Item) => { next: Item | undefined } | Refused,
    cas = this.cas,
  ): Result {
    return this.swap(this.read(), options, (item) =>
      !item ? keyNotFound() : cas && cas !== casOf(item) ? casMismatch() : change(item),
    );
  }

  /** As `modify`, for a change that takes nothing from the item. */
  overwrite(next: Item | undefined, options: unknown): Result {
    if (this.cas !== undefined || !this.isTrigger) return this.modify(options, () => ({ next }));
    // Without a CAS, only a plain write keeps a newer version of the triggering item from being lost.
    const item = this.read();
    if (!item) return keyNotFound();
    this.write(next, options);
    return succeeded(this.table, this.id, next ?? item);
  }
}

function recurses(options: unknown): boolean {
  return (options as { self_recursion?: unknown } | undefined)?.self_recursion === true;
}
