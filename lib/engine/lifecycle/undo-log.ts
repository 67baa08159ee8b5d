import { contentHash, digest } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import type { WriteLogger } from '../../io/tables/tables.ts';
import type { InvocationScope } from '../calls/invocation-scope.ts';

/*
 * If OnDeploy fails, its writes must be undone, even if its process has died. So before each write leaves, an
 * entry is stored that says: "if the item holds this content, OnDeploy wrote it, so put that back".
 *
 * That form has three uses. An entry does nothing if its write never landed. It spares an item that someone else
 * has changed since. And entries can be applied in any order, any number of times, because each leads straight
 * back to the content from before OnDeploy's writes:
 *
 *   the item    A ----► B ----► C        (two writes of OnDeploy)
 *   the log         B: put A back,  C: put A back
 */

/** The log is spread over this many partitions, to keep up with OnDeploy's writes. */
export const UNDO_SHARDS = 8;

export interface UndoEntry {
  readonly table: string;
  readonly id: string;
  /** The hash of the content that OnDeploy wrote. */
  readonly wrote: string;
  /** What to put back. If it is absent, the item did not exist. */
  readonly restore?: Item;
}

export function undoPk(operationId: string, shard: number): string {
  return `undo#${digest(operationId)}#${shard}`;
}

interface LoggedWrite {
  readonly restore?: Item;
  readonly stored: Promise<void>;
}

/** Returns the hook that `Tables` awaits before each of OnDeploy's writes. */
export function undoLogger(scope: InvocationScope, operationId: string): WriteLogger {
  /** The entries so far, by the content written and the item. */
  const logged = new Map<string, LoggedWrite>();

  return async (address, after, known) => {
    const before = known ? known.item : await scope.tables.readFresh(address);
    // If OnDeploy itself wrote `before`, this entry restores what that one does. If not, `before` is the original
    // or an outside writer's change, and is itself what must come back.
    const overwritten = logged.get(`${contentHash(before)} ${address.cacheKey}`);
    const restore = overwritten ? overwritten.restore : before;

    const wrote = contentHash(after);
    const name = `${wrote} ${address.cacheKey}`;
    const existing = logged.get(name);
    // No new entry is needed if undo would already end at the right content: by an existing entry for this same
    // write, or by leaving the write as it is.
    const undoneTo = existing ? contentHash(existing.restore) : wrote;
    if (undoneTo === contentHash(restore)) return existing?.stored;

    const entry: UndoEntry = { table: address.table.name, id: address.id, wrote, restore };
    const sk = digest(name);
    const pk = undoPk(operationId, sk.charCodeAt(0) % UNDO_SHARDS);
    const stored = scope.state.putWithPayload({ pk, sk }, {}, entry);
    logged.set(name, { restore, stored });
    return stored;
  };
}
