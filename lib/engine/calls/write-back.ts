import { contentHash, digest, sameContent } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import type { Address } from '../../io/tables/address.ts';
import type { Rewritten } from '../../io/tables/swapper.ts';
import type { Tables } from '../../io/tables/tables.ts';
import type { Change } from '../../core/trigger.ts';

/**
 * `dropped` means that an outside write came first. That write has its own record, so the handler will see it.
 * `stale` means that another call of this function came first, so this call must run again on `current`.
 */
export type WriteBackResult =
  | { readonly kind: 'stored' | 'dropped' }
  | { readonly kind: 'stale'; readonly current: Item };

/** A call's plain writes to the item that triggered it, which must not overwrite what the call has not seen. */
export class WriteBack {
  /** What the item should hold: at first the record's image, and then whatever this call last wrote. */
  private expected: Item | undefined;
  /** Set once a counter or CAS of this call has found something other than `expected` in the item. */
  private overtaken?: { readonly by: Item | undefined };

  constructor(
    private readonly tables: Tables,
    private readonly change: Change,
  ) {
    this.expected = change.item ?? change.recreated;
  }

  async write(address: Address, next: Item | undefined, recurse: boolean): Promise<WriteBackResult> {
    const seen = this.change.item ?? this.change.recreated;
    const origin = digest(`${this.change.eventId} ${contentHash(seen)}`);
    let found = this.overtaken ? this.overtaken.by : this.expected;
    while (!this.overtaken) {
      const { done, current } = await this.tables.swap(address, found, next, { recurse, origin });
      if (done) {
        this.expected = current;
        return { kind: 'stored' };
      }
      found = current;
      // If an earlier delivery of this very record wrote what is there, the loop writes over it. That keeps a
      // repeat from counting twice.
      if (this.tables.marks.ownMark(found)?.origin !== origin) break;
    }
    return found && this.tables.marks.leadsTo(seen, found)
      ? { kind: 'stale', current: found }
      : { kind: 'dropped' };
  }

  /** Takes note of a counter or CAS of this call, which acted on the item as it then was. */
  rewritten({ before, after }: Rewritten): void {
    if (sameContent(before, this.expected)) this.expected = after;
    else this.overtaken ??= { by: before };
  }
}
