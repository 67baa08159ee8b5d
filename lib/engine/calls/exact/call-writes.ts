import { digest, sameAttribute, sameContent } from '../../../core/items/content.ts';
import { getOwn, type Item } from '../../../core/items/item.ts';
import { LazyItem } from '../../../core/items/lazy-item.ts';
import type { Timer } from '../../../core/trigger.ts';
import type { Address } from '../../../io/tables/address.ts';
import type { ItemWrite } from '../../../io/tables/transactions.ts';
import { timerRow } from '../../state/timer-rows.ts';
import type { OperationMessage, SwapIntent } from '../operations.ts';
import { never } from '../pending.ts';
import type { CallCommits } from './call-commits.ts';
import type { CallParts } from './call-parts.ts';
import type { CallReads, Seen } from './call-reads.ts';
import type { JournalStep } from './journal.ts';
import { mergeSecondWrite, revertsToImage } from './merge.ts';
import { sameValue } from './workspace.ts';

/** Undefined if the write has joined the stretch at once, as it nearly always does. */
type Joined = Promise<void> | undefined;

/** Adds the writes of one run to its stretch, except those that its journal shows to be applied already. */
export class CallWrites {
  constructor(
    private readonly parts: CallParts,
    private readonly commits: CallCommits,
    private readonly reads: CallReads,
  ) {}

  /** A write is plain unless the run has read its item. */
  write(address: Address, json: string | undefined, recurse: boolean): Joined {
    const { direct } = this.parts;
    const message: OperationMessage = ['write', address.table.name, address.id, json, recurse];
    const write: ItemWrite = { address, next: new LazyItem(json), recurse };
    const seen = this.reads.seen.get(address.cacheKey);
    if (!direct.isTriggerItem(address))
      return seen ? this.writeAfterRead(write, seen) : this.writePlainly(write, message);
    if (!seen || !this.buildsOnRead(write, seen)) return this.writeBack(write, message);
    direct.noteSwap(address, { before: seen.value.item, after: write.next.item });
    return this.writeAfterRead(write, seen);
  }

  /** The run must have seen `expected` in the item. Whether the item still holds it is left to validation. */
  swap(address: Address, seen: Seen, item: Item | undefined, { recurse, addition }: SwapIntent): Joined {
    const { batch, journal } = this.parts;
    const { cacheKey } = address;
    const changesNothing = !(recurse && item) && sameContent(seen.value.item, item);
    if (changesNothing) return this.confirm(cacheKey, seen);

    const isUnseen = seen.by === 'toSwap' && !batch.scope.revision.spec.traits.readsTotals;
    const additions = addition && isUnseen ? new Map([[addition.field, addition.by]]) : undefined;
    const write = { address, next: new LazyItem(item), expected: seen.value, recurse, additions };
    // The handler learns nothing from an addition whose total it ignores, so its next write to the item is plain.
    if (additions) this.reads.seen.delete(cacheKey);
    else this.reads.seen.set(cacheKey, { value: write.next, by: 'written' });
    if (this.takeApplied(address, undefined)) return undefined;
    if (seen.torn) return this.rerun(cacheKey);
    return this.withRoomFor(write, () => {
      this.joinAsSwap(seen);
      this.commits.stretch.add(write);
      journal.record(stepOf(address));
    });
  }

  /** Creates or cancels a timer. It must happen exactly once, or a repeat could bring back a timer that has fired. */
  setTimer(address: Address, pk: string, timer: Timer | undefined): Joined {
    const applied = this.takeApplied(address, undefined);
    if (applied) {
      // A crash may have come between the commit and the timer's wake-up.
      if (typeof applied.answer === 'number') this.commits.stretch.timers.push({ pk, due: applied.answer });
      return undefined;
    }
    const write = { address, next: new LazyItem(timer && timerRow(pk, timer)), recurse: false };
    return this.withRoomFor(write, () => {
      const { stretch } = this.commits;
      this.join(write, { ...stepOf(address), answer: timer?.due });
      stretch.stateful = true;
      if (timer) stretch.timers.push({ pk, due: timer.due });
    });
  }

  /**
   * Whether a write to the triggering item comes from the handler's read of it. If not, it comes from the record's
   * image, and is a write-back that must yield to a newer outside write.
   */
  private buildsOnRead({ next }: ItemWrite, seen: Seen): boolean {
    const { trigger } = this.parts.run;
    if (trigger.kind !== 'change' || seen.by === 'toSwap' || !next.item) return false;
    const wasDeleted = trigger.item && !seen.value.item;
    if (wasDeleted) return false;
    if (!this.parts.batch.scope.revision.spec.traits.usesWholeDocument) return true;
    return !revertsToImage(trigger.item, seen.value.item, next.item);
  }

  /** The journal need not know of it, since a write-back recognises its own repeat by the item's mark. */
  private writeBack(write: ItemWrite, message: OperationMessage): Joined {
    return this.withRoomFor(write, () => {
      const { stretch } = this.commits;
      stretch.plainWrites.push(message);
      stretch.writeBacks.push(message);
      stretch.onlySwaps = false;
      this.reads.seen.delete(write.address.cacheKey);
    });
  }

  private writePlainly(write: ItemWrite, message: OperationMessage): Joined {
    const content = digest(write.next.json ?? '');
    if (this.takeApplied(write.address, content)) return undefined;
    return this.withRoomFor(write, () => {
      this.join(write, { ...stepOf(write.address), content });
      this.commits.stretch.plainWrites.push(message);
    });
  }

  private writeAfterRead(write: ItemWrite, seen: Seen): Joined {
    const { address, next } = write;
    this.reads.seen.set(address.cacheKey, { value: next, by: 'written', step: seen.step });
    if (this.takeApplied(address, undefined)) return undefined;
    if (seen.torn) return this.rerun(address.cacheKey);
    const own = this.commits.stretch.writes.get(address.cacheKey);
    const isSecondWrite = seen.by === 'written' && !(own && sameValue(own.next, seen.value));
    if (isSecondWrite) return this.commits.exclusively(() => this.writeAgain(write, seen));
    const conditional = { ...write, expected: seen.value };
    return this.withRoomFor(conditional, () => this.join(conditional, stepOf(address)));
  }

  /** See merge.ts. */
  private async writeAgain(write: ItemWrite, seen: Seen): Promise<void> {
    const { address } = write;
    const own = this.commits.stretch.writes.get(address.cacheKey);
    const expected = own?.next ?? (await this.reads.load(address, 'toSwap')).value;
    const first = seen.value.item;
    let next = write.next.item;
    if (first && next && expected.item) {
      const { merged, disputed } = mergeSecondWrite(first, next, expected.item);
      if (disputed.length > 0) return this.settleDispute(address, seen, disputed);
      next = merged;
    }
    const conditional = { ...write, next: new LazyItem(next), expected };
    await this.withRoomFor(conditional, () => this.join(conditional, stepOf(address)));
  }

  /** If the first write left the disputed attributes alone, nothing stored rests on them, and they can be read anew. */
  private settleDispute(address: Address, { step, value }: Seen, disputed: string[]): Promise<never> {
    const { journal, run } = this.parts;
    const read = step?.answer as Item | undefined;
    const isLeftAlone = (name: string): boolean =>
      read !== undefined && sameAttribute(getOwn(read, name), getOwn(value.item ?? {}, name));
    const writtenTwice = disputed.find((name) => !isLeftAlone(name));
    if (step && writtenTwice === undefined) {
      journal.markOutdated(step, disputed);
      return this.rerun(address.cacheKey);
    }
    const error = `TableError: The call wrote "${writtenTwice}" of ${address.id} in ${address.table.name} a second time, but another writer has changed it since the first. Read the item again before the second write.`;
    run.stop({ kind: 'failed', thrown: { error } });
    return never();
  }

  /** A swap that changes nothing is a read whose answer the handler now gets. */
  private confirm(cacheKey: string, seen: Seen): undefined {
    const { stretch } = this.commits;
    this.joinAsSwap(seen);
    stretch.requireExactResult(cacheKey);
    stretch.confirmed.add(cacheKey);
    if (seen.writer) stretch.dependencies.add(seen.writer);
  }

  private joinAsSwap({ by, step }: Seen): void {
    const { stretch } = this.commits;
    if (by === 'toSwap' && step) stretch.swapReads.push(step);
    else stretch.onlySwaps = false;
  }

  private join(write: ItemWrite, step: JournalStep): void {
    const { stretch } = this.commits;
    stretch.add(write);
    stretch.onlySwaps = false;
    this.parts.journal.record(step);
  }

  /** The step in which an earlier run has applied this write, if one has. `content` is given for a plain write. */
  private takeApplied(address: Address, content: string | undefined): JournalStep | undefined {
    const { journal } = this.parts;
    const earlier = journal.take(stepOf(address), this.parts.batch.runsScript);
    if (!earlier || journal.covers(earlier, content)) return earlier;
    journal.revise(earlier, false);
    return undefined;
  }

  /** Calls `join`, after an early commit if the write would not fit in the stretch's transaction. */
  private withRoomFor(write: ItemWrite, join: () => void): Joined {
    const { commits } = this;
    if (!commits.stretch.hasRoomFor(write))
      return commits.exclusively(() => commits.commit(false).then(join));
    join();
    return undefined;
  }

  private rerun(cacheKey: string): Promise<never> {
    return this.commits.rerun({ kind: 'conflict', outside: false }, [cacheKey]);
  }
}

function stepOf({ table, id }: Address): JournalStep {
  return { operation: 'write', target: table.name, key: id };
}
