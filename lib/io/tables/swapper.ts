import type { Clock } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import { sameContent } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';
import { conditionalWrite } from './conditions.ts';
import { hasRoomForMark, markText, type Marks } from './marks.ts';
import type { Reader } from './reader.ts';

export interface Swapped {
  readonly done: boolean;
  /** What the item holds now, whoever wrote it. */
  readonly current: Item | undefined;
}

/** An item just before and just after a conditional write that was stored. */
export interface Rewritten {
  readonly before: Item | undefined;
  readonly after: Item | undefined;
}

export interface SwapOptions {
  /** Lets a write to the source trigger the function. */
  readonly recurse?: boolean;
  /** Names the call that writes, for the own-write mark. */
  readonly origin?: string;
}

/** Makes the item to store from the one that it replaces, because a mark depends on the mark before it. */
type NextFor = (before: Item | undefined) => Item | undefined;

/** A conditional write that is ready to be sent. */
export interface PreparedSwap {
  readonly before: Item | undefined;
  readonly nextFor: NextFor;
}

/** The conditional write of one item, with the own-write mark that it needs on the source. */
export class Swapper {
  constructor(
    private readonly requests: Requests,
    private readonly reader: Reader,
    private readonly source: { readonly table: string; readonly marks: Marks; readonly clock: Clock },
  ) {}

  /** Makes the item `next` if its content is still `expected`. Undefined stands for no item. */
  async swap(
    address: Address,
    expected: Item | undefined,
    next: Item | undefined,
    options: SwapOptions,
  ): Promise<Swapped> {
    if (this.changesNothing(address, expected, next, options)) return { done: true, current: expected };
    const prepared = await this.prepare(address, expected, next, options);
    return 'done' in prepared ? prepared : this.write(address, prepared.before, prepared.nextFor);
  }

  /** A write of the same content does nothing, unless it is there to trigger the function. */
  changesNothing(
    address: Address,
    before: Item | undefined,
    next: Item | undefined,
    options: SwapOptions,
  ): boolean {
    const mustTrigger = this.isSource(address) && options.recurse === true && next !== undefined;
    return !mustTrigger && sameContent(before, next);
  }

  /** Sees to the own-write mark. If that shows the item to have changed, the result is the failed swap. */
  async prepare(
    address: Address,
    expected: Item | undefined,
    next: Item | undefined,
    { recurse, origin }: SwapOptions,
  ): Promise<PreparedSwap | Swapped> {
    const { marks, clock } = this.source;
    const isSource = this.isSource(address);
    if (isSource && next && hasRoomForMark(next)) {
      const kind = recurse ? 'recurse' : 'write';
      return { before: expected, nextFor: (before) => marks.stamp(kind, before, next, clock.now(), origin) };
    }
    if (isSource && !next && !recurse && expected && hasRoomForMark(expected)) {
      // A delete leaves no new image to carry the mark, so the mark goes on the item first.
      const marked = await this.write(address, expected, (before) =>
        marks.stamp('delete', before, expected, clock.now()),
      );
      return marked.done ? { before: marked.current, nextFor: () => undefined } : marked;
    }
    return { before: expected, nextFor: () => next };
  }

  isSource({ table }: Address): boolean {
    return table.name === this.source.table;
  }

  /**
   * Sends the write, and if its condition fails, reads the item to learn why. There are three reasons:
   *
   * - The content is still as expected. Only a mark changed, or the item changed and changed back. The write goes again.
   * - Someone else changed the content. The swap has failed.
   * - An earlier attempt of this very write was stored, but its answer was lost. Only our mark on the item, or for a
   *   delete the item's absence, can show that. Without such proof the outcome is unknown, and the work is interrupted.
   */
  private async write(address: Address, expected: Item | undefined, nextFor: NextFor): Promise<Swapped> {
    let before = expected;
    for (let attempt = 0; ; attempt++) {
      const next = nextFor(before);
      const { action, input, blind } = conditionalWrite(address, before, next);
      const seen = blind ? await this.reader.read(address) : before;
      if (!sameContent(seen, expected)) return { done: false, current: seen };

      const result = await this.requests.conditional(action, input);
      if (result !== 'refused' && result !== 'unsure') return { done: true, current: next };

      const current = await this.reader.read(address);
      if (sameContent(current, expected) && !carriesMarkOf(next, current)) {
        await this.requests.backOff(attempt, `An item in ${address.table.name} keeps changing.`);
        before = current;
        continue;
      }
      if (result === 'refused') return { done: false, current };

      const wasStored = next ? carriesMarkOf(next, current) : current === undefined;
      // An outside update may have kept our mark, so `current` could hold a change that the caller has not seen.
      if (wasStored) return { done: true, current: next };
      throw new Interrupted(
        `A write to ${address.table.name} got no answer, and may or may not have been stored.`,
      );
    }
  }
}

function carriesMarkOf(written: Item | undefined, current: Item | undefined): boolean {
  const mark = markText(written);
  return mark !== undefined && mark === markText(current);
}
