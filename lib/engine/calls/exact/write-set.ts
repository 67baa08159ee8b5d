import { Buffer } from 'node:buffer';
import { addDecimals } from '../../../core/items/exact-number.ts';
import { fitsInCondition } from '../../../io/tables/conditions.ts';
import { MAX_ACTIONS, type ItemWrite } from '../../../io/tables/transactions.ts';

/** DynamoDB allows a transaction 4 MB, and the ledger's row may take 400 KB of that. */
const MAX_BYTES = 3_500_000;

/** The net write to each item by cache key, for one stretch or for a transaction of several. */
export class WriteSet extends Map<string, ItemWrite> {
  private bytes = 0;

  add(write: ItemWrite): void {
    const net = this.netWrite(write);
    this.bytes += this.growth(net);
    this.set(write.address.cacheKey, net);
  }

  /** Whether one transaction could hold these writes too, beside this many actions of the ledger. */
  hasRoomFor(writes: readonly ItemWrite[], ledgerActions: number): boolean {
    const newItems = writes.filter(({ address }) => !this.has(address.cacheKey));
    const growth = writes.reduce((sum, write) => sum + this.growth(this.netWrite(write)), 0);
    return this.size + newItems.length + ledgerActions <= MAX_ACTIONS && this.bytes + growth <= MAX_BYTES;
  }

  /** Whether an item's condition could still check every attribute that changes, with this write merged in. */
  canCheck(write: ItemWrite): boolean {
    if (!this.has(write.address.cacheKey)) return true;
    const { address, expected, next } = this.netWrite(write);
    return !expected || fitsInCondition(address.table, expected, next);
  }

  /** The one write that has the effect of the item's earlier writes and then this one. It keeps the first's condition. */
  private netWrite(later: ItemWrite): ItemWrite {
    const earlier = this.get(later.address.cacheKey);
    if (!earlier) return later;
    return {
      ...later,
      expected: earlier.expected,
      recurse: earlier.recurse || later.recurse,
      additions: earlier.additions && later.additions && sumOf(earlier.additions, later.additions),
    };
  }

  private growth(net: ItemWrite): number {
    const earlier = this.get(net.address.cacheKey);
    return bytesOf(net) - (earlier ? bytesOf(earlier) : 0);
  }
}

/** An upper bound of what a write adds to a transaction: its new item, and its old one in the condition. */
function bytesOf({ next, expected }: ItemWrite): number {
  return Buffer.byteLength(next.json ?? '') + Buffer.byteLength(expected?.json ?? '');
}

function sumOf(a: ReadonlyMap<string, string>, b: ReadonlyMap<string, string>): Map<string, string> {
  const sum = new Map(a);
  for (const [field, by] of b) sum.set(field, addDecimals(sum.get(field) ?? '0', by));
  return sum;
}
