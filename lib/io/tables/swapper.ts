import type { Requests } from '../aws/requests.ts';
import type { Clock } from '../../core/clock.ts';
import { Interrupted } from '../../core/errors.ts';
import { sameContent, withoutMark } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { itemSize, MAX_ITEM_BYTES } from '../../core/items/limits.ts';
import type { Address } from './address.ts';
import { conditionalWrite } from './conditions.ts';
import { MARK_BYTES, markText, type Marks } from './marks.ts';
import type { Reader } from './reader.ts';

export interface Swapped {
  readonly done: boolean;
  /** What the item holds now, whoever wrote it. */
  readonly current: Item | undefined;
}

export interface SwapOptions {
  /** Lets a write to the source trigger the function. */
  readonly recurse?: boolean;
  /** Recorded in the mark. */
  readonly origin?: string;
}

/** The one conditional write: CAS, sub-document changes, writes to the source and undo all come here. */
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
    const isSource = address.table.name === this.source.table;
    const recurse = isSource && options.recurse === true;
    if (sameContent(expected, next) && !(recurse && next)) return { done: true, current: expected };
    if (!isSource) return this.write(address, expected, () => next);

    const { marks, clock } = this.source;
    const fits = (item: Item): boolean => itemSize(withoutMark(item)) + MARK_BYTES <= MAX_ITEM_BYTES;
    if (next) {
      const kind = recurse ? 'recurse' : 'write';
      return this.write(address, expected, (before) =>
        fits(next) ? marks.stamp(kind, before, next, clock.now(), options.origin) : next,
      );
    }
    if (recurse || !fits(expected!)) return this.write(address, expected, () => undefined);
    // A delete leaves no new image to mark, so the mark goes on the item first.
    const marked = await this.write(address, expected, (before) =>
      marks.stamp('delete', before, before!, clock.now()),
    );
    return marked.done ? this.write(address, marked.current, () => undefined) : marked;
  }

  private async write(
    address: Address,
    expected: Item | undefined,
    nextFor: (before: Item | undefined) => Item | undefined,
  ): Promise<Swapped> {
    for (let round = 0, before = expected; ; round++) {
      const next = nextFor(before);
      const { action, input, blind } = conditionalWrite(address, before, next);
      const seen = blind ? await this.reader.read(address) : before;
      if (!sameContent(seen, expected)) return { done: false, current: seen };

      const result = await this.requests.conditional(action, input);
      if (typeof result === 'object') return { done: true, current: next };
      const current = await this.reader.read(address);
      // Only a mark changed, or the item changed and changed back.
      if (sameContent(current, expected) && markText(current) !== (markText(next) ?? null)) {
        await this.requests.backOff(round, `An item in ${address.table.name} keeps changing.`);
        before = current;
      } else if (result === 'refused') return { done: false, current };
      // The mark shows that the write was stored. An outside update may have kept it, so `current` is not ours.
      else if (next ? markText(next) && markText(next) === markText(current) : !current)
        return { done: true, current: next };
      else
        throw new Interrupted(
          `A write to ${address.table.name} got no answer, and may or may not have been stored.`,
        );
    }
  }
}
