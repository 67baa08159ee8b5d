import type { Item } from '../../../core/items/item.ts';
import { LazyItem } from '../../../core/items/lazy-item.ts';
import type { Address } from '../../../io/tables/address.ts';
import type { ReadMode } from '../operations.ts';
import type { CallCommits } from './call-commits.ts';
import type { CallParts } from './call-parts.ts';
import type { CallTurns } from './call-turns.ts';
import type { JournalStep } from './journal.ts';
import { withAttributes } from './merge.ts';
import type { Version } from './stretch.ts';
import { sameValue } from './workspace.ts';

/** This many reads in a row of one item, over this long, count as polling. */
const POLLING_READS = 10;
const POLLING_MS = 1000;

/** What a run believes an item of a stateful table to hold. Its next write to the item is conditional on that. */
export interface Seen extends Version {
  /**
   * - `read`: the handler has looked at it.
   * - `toSwap`: only a swap has, which can decide again if it loses.
   * - `written`: the handler has read the item and then written this.
   */
  readonly by: 'read' | 'toSwap' | 'written';
  /** The handler has seen two different contents, and may base a write on either. */
  readonly torn?: boolean;
  readonly step?: JournalStep;
}

/** The reads of one run. Each comes from the journal, the run's own writes or the workspace, in that order. */
export class CallReads {
  /** By cache key. */
  readonly seen = new Map<string, Seen>();
  /** The latest reads in a row of one item. */
  private streak?: { readonly cacheKey: string; readonly startedAt: number; reads: number };

  constructor(
    private readonly parts: CallParts,
    private readonly commits: CallCommits,
    private readonly turns: CallTurns,
  ) {}

  async read(address: Address, mode: ReadMode): Promise<Item | undefined> {
    const { direct, journal } = this.parts;
    const { commits } = this;
    const { cacheKey } = address;
    // A write-back may be merged or dropped, so only DynamoDB knows what it leaves.
    const followsWriteBack = commits.stretch.writeBacks.length > 0 && direct.isTriggerItem(address);
    if (followsWriteBack || this.isPolling(cacheKey)) await commits.commit(false);

    const earlier = journal.take(
      { operation: 'read', target: address.table.name, key: address.id },
      this.parts.batch.runsScript,
    );
    if (earlier && journal.binds(earlier, address.id)) return this.repeat(address, mode, earlier);
    const answer = (version: Version): Item | undefined => {
      if (earlier) journal.revise(earlier, differs(earlier, address, version));
      this.record(address, version, mode);
      return version.value.item;
    };
    const own = this.ownVersion(address);
    if (own) return answer(own);
    const loaded = await this.load(address, mode);
    return commits.whenFree(() => answer(this.parts.batch.workspace.peek(cacheKey) ?? loaded));
  }

  /** Takes note of a read that a speculative run has made. False if the item holds something else by now. */
  confirm(address: Address, mode: ReadMode, json: string | undefined): boolean {
    const version = this.latest(address);
    if (!version || !sameValue(version.value, new LazyItem(json))) return false;
    this.record(address, version, mode);
    return true;
  }

  /** Loads an item for a speculative run. It cannot tell a read since the last HTTP answer from one made now. */
  prefetch(address: Address, mode: ReadMode): Promise<Version> {
    const { workspace, lastHttpAnswer } = this.parts.batch;
    return workspace.load(address, mode === 'shared' ? undefined : lastHttpAnswer);
  }

  /** Waits for the item, and in a stateful table for the run's turn at it. */
  async load(address: Address, mode: ReadMode): Promise<Version> {
    const { batch } = this.parts;
    const since = this.earliestFor(mode);
    const version = await batch.workspace.load(address, since);
    const turn = batch.isStatefulTable(address.table.name) ? this.turns.take(address.cacheKey) : undefined;
    if (!turn) return version;
    await turn;
    return batch.workspace.load(address, since);
  }

  /** Notes what the run has learned of an item, for the validation of its stretch and of its later writes. */
  see({ table, cacheKey }: Address, { value, writer }: Version, mode: ReadMode, step?: JournalStep): void {
    const { stretch } = this.commits;
    if (mode !== 'toSwap') {
      stretch.requireExactResult(cacheKey);
      if (writer) {
        stretch.dependencies.add(writer);
        stretch.onlySwaps = false;
      }
    }
    if (mode !== 'toSwap' && !this.parts.batch.isStatefulTable(table.name)) return;
    const before = this.seen.get(cacheKey);
    const wasRead = before?.by === 'read';
    // A handler with clients of its own would repeat their requests in a rerun. If it asks for a fresh read, it is
    // taken at its word that the new answer replaces the old.
    const replaces = mode === 'fresh' && this.parts.batch.scope.revision.spec.traits.mayHaveOwnClients;
    const torn = wasRead && !replaces && (before.torn || !sameValue(before.value, value));
    this.seen.set(cacheKey, {
      value,
      writer,
      by: wasRead || mode !== 'toSwap' ? 'read' : 'toSwap',
      torn,
      step,
    });
  }

  /** Gives an earlier run's answer again. */
  private async repeat(address: Address, mode: ReadMode, step: JournalStep): Promise<Item | undefined> {
    const { journal } = this.parts;
    const outdated = journal.outdatedAttributes(step);
    if (outdated.length > 0) {
      const current = await this.load(address, 'shared');
      journal.amend(step, withAttributes(step.answer as Item, outdated, current.value.item));
    }
    const item = step.answer as Item | undefined;
    this.see(address, { value: new LazyItem(item) }, mode, step);
    return item;
  }

  /**
   * A handler that keeps reading one item is waiting for someone else to change it, perhaps in answer to its own
   * writes. Those must then be committed, or it would wait for ever.
   */
  private isPolling(cacheKey: string): boolean {
    const now = this.parts.batch.scope.host.clock.monotonic();
    if (this.streak?.cacheKey !== cacheKey) this.streak = { cacheKey, startedAt: now, reads: 0 };
    this.streak.reads++;
    const isLong = this.streak.reads >= POLLING_READS && now - this.streak.startedAt >= POLLING_MS;
    return isLong && this.commits.stretch.hasEffects;
  }

  /** The moment before which an answer would be too old. A swap must see what the call's requests have caused. */
  private earliestFor(mode: ReadMode): number | undefined {
    const { scope, lastHttpAnswer } = this.parts.batch;
    if (mode === 'shared') return undefined;
    const isAllKnown = mode === 'toSwap' && !scope.revision.spec.traits.mayHaveOwnClients;
    return isAllKnown ? lastHttpAnswer : scope.tables.moment();
  }

  private ownVersion({ cacheKey }: Address): Version | undefined {
    const write = this.commits.stretch.writes.get(cacheKey);
    return write && { value: write.next };
  }

  private latest(address: Address): Version | undefined {
    return this.ownVersion(address) ?? this.parts.batch.workspace.peek(address.cacheKey);
  }

  private record(address: Address, version: Version, mode: ReadMode): void {
    const step: JournalStep = {
      operation: 'read',
      target: address.table.name,
      key: address.id,
      answer: version.value.item,
    };
    this.parts.journal.record(step);
    this.see(address, version, mode, step);
  }
}

/** A step under another key says nothing about whether this item has changed. */
function differs(earlier: JournalStep, { id }: Address, { value }: Version): boolean {
  return earlier.key === id && !sameValue(new LazyItem(earlier.answer as Item | undefined), value);
}
