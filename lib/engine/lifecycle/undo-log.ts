import type { InvocationScope } from '../calls/invocation-scope.ts';
import { contentHash, digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import type { WriteLogger } from '../../io/tables/tables.ts';

/** The log is spread over this many partitions, to keep up with OnDeploy's writes. */
export const UNDO_SHARDS = 8;

/** "If the item holds `wrote`, OnDeploy made it so: put `restore` back." Entries apply in any order. */
export interface UndoEntry {
  readonly table: string;
  readonly id: string;
  /** A content hash. */
  readonly wrote: string;
  readonly restore?: Item;
}

export function undoKey(operation: string, shard: number): string {
  return `undo#${digest(operation)}#${shard}`;
}

/** Logs each of OnDeploy's writes before it leaves, so that undoing needs nothing from a process that may die. */
export function undoLogger(scope: InvocationScope, operation: string): WriteLogger {
  const logged = new Map<string, { readonly restore?: Item; readonly stored: Promise<void> }>();
  return async (address, after, known) => {
    const before = known ? known.item : await scope.tables.readFresh(address);
    const [found, wrote] = [contentHash(before), contentHash(after)];
    // What an outside writer left between two of our writes is what the second one must give back.
    const { restore } = logged.get(`${found} ${address.cacheKey}`) ?? { restore: before };
    const name = `${wrote} ${address.cacheKey}`;
    const earlier = logged.get(name);
    if (contentHash(earlier ? earlier.restore : after) === contentHash(restore)) return earlier?.stored;
    const entry: UndoEntry = { table: address.table.name, id: address.id, wrote, restore };
    const sk = digest(name);
    const stored = scope.state.putWithPayload(
      { pk: undoKey(operation, sk.charCodeAt(0) % UNDO_SHARDS), sk },
      {},
      entry,
    );
    logged.set(name, { restore, stored });
    return stored;
  };
}
