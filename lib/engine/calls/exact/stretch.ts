import { deferred, ignore } from '../../../core/deferred.ts';
import type { LazyItem } from '../../../core/items/lazy-item.ts';
import type { Trigger } from '../../../core/trigger.ts';
import type { ItemWrite } from '../../../io/tables/transactions.ts';
import type { Upcoming } from '../../state/timer-rows.ts';
import type { OperationMessage } from '../operations.ts';
import type { Conflict } from '../run.ts';
import type { JournalStep } from './journal.ts';
import { WriteSet } from './write-set.ts';

/** A call that writes a few items in an endless loop must wait for DynamoDB now and then, or it could not time out. */
const MAX_WRITES = 10_000;

/** What an item holds as far as the batch knows. */
export interface Version {
  readonly value: LazyItem;
  /** The stretch that wrote it, if that may not be stored yet. */
  readonly writer?: Stretch;
}

/**
 * A part of a call whose effects are stored together or not at all. A call is one stretch, unless it has to commit
 * early: before an HTTP request, for an awaited write that must be final, or because a transaction is full.
 */
export class Stretch {
  readonly writes = new WriteSet();
  /** The plain writes in program order. Without a transaction, the stretch is stored by performing these. */
  readonly plainWrites: OperationMessage[] = [];
  /** Those of the plain writes that go to the triggering item. They never join a transaction, and follow it instead. */
  readonly writeBacks: OperationMessage[] = [];
  /** The timers that the stretch creates. */
  readonly timers: Upcoming[] = [];
  /** The stretches whose writes this one has read before they were stored. It stands or falls with them. */
  readonly dependencies = new Set<Stretch>();
  /** The items of which a swap has confirmed the content without changing it, by cache key. */
  readonly confirmed = new Set<string>();
  /** The journal's steps for the reads behind its swaps. */
  readonly swapReads: JournalStep[] = [];
  /** It writes an item that the call has read, or a timer, and so must be applied exactly once. */
  stateful = false;
  /** It holds nothing but swaps whose outcome the handler has not seen, so each could simply be told that it lost. */
  onlySwaps = true;
  /** Set once the stretch has been discarded, so that what it wrote never existed. */
  conflict?: Conflict;
  private writeCount = 0;
  private readonly ending = deferred<Conflict | undefined>();

  constructor(readonly trigger: Trigger) {
    this.ended.catch(ignore);
  }

  /** Resolves with undefined once the stretch is stored, or with the conflict that discarded it. */
  get ended(): Promise<Conflict | undefined> {
    return this.ending.promise;
  }

  get hasEffects(): boolean {
    return this.writes.size > 0 || this.plainWrites.length > 0;
  }

  /** An empty stretch takes any write. */
  hasRoomFor(write: ItemWrite): boolean {
    if (!this.hasEffects) return true;
    return this.writes.hasRoomFor([write], 1) && this.writeCount + this.writeBacks.length < MAX_WRITES;
  }

  add(write: ItemWrite): void {
    this.writes.add(write);
    this.writeCount++;
    if (write.expected) this.stateful = true;
  }

  /** The handler has looked at an item that this stretch writes, so the write must end exactly as it saw it. */
  requireExactResult(cacheKey: string): void {
    const write = this.writes.get(cacheKey);
    if (!write) return;
    this.writes.set(cacheKey, { ...write, additions: undefined });
    this.onlySwaps = false;
  }

  hasLostDependency(): boolean {
    return Array.from(this.dependencies).some(({ conflict }) => conflict);
  }

  end(conflict?: Conflict): void {
    this.conflict = conflict;
    // A stored stretch would otherwise keep the whole chain before it alive.
    this.dependencies.clear();
    this.ending.resolve(conflict);
  }

  fail(error: unknown): void {
    this.conflict = { kind: 'conflict', outside: false };
    this.ending.reject(error);
  }
}
