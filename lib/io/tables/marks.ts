import { randomUUID } from 'node:crypto';
import { SECOND } from '../../core/clock.ts';
import { contentHash, digest, sameContent } from '../../core/items/content.ts';
import { FORMAT } from '../../core/items/documents.ts';
import { RESERVED, type Item } from '../../core/items/item.ts';

/** Room that a mark needs in an item. */
export const MARK_BYTES = 140;

/** How far a record's time may lie from its mark's. Other programs copy marks; past this, a copy is harmless. */
const WRITE_WINDOW_MS = 30 * SECOND;
const DELETE_WINDOW_MS = 10 * SECOND;

/** `write` and `delete` keep a change from the function that made it; `recurse` only forces a stream record. */
export type MarkKind = 'write' | 'delete' | 'recurse';

interface Mark {
  readonly kind: string;
  readonly time: number;
  /** When the function created this item, if only the function has written it since; else 0. */
  readonly born: number;
  /** Stands for what the last outside writer left. */
  readonly base: string;
  /** Names the call that wrote. */
  readonly origin: string;
  /** Binds the mark to the function and the new content, key included. */
  readonly result: string;
  /** Binds it to the old content too. */
  readonly change: string;
}

/** Tells a function's own writes to its source from everyone else's. In doubt, a write is someone else's. */
export class Marks {
  /** `owner` is unique to the function. */
  constructor(private readonly owner: string) {}

  stamp(
    kind: MarkKind,
    before: Item | undefined,
    after: Item,
    time: number,
    origin = digest(randomUUID()),
  ): Item {
    const [earlier, old] = [this.ownMark(before), contentHash(before)];
    const [born, base] = [before ? (earlier?.born ?? 0) : time, earlier?.base ?? baseOf(old)];
    const result = this.result(after);
    const text = [kind[0], time, born, base, origin, result, change(result, old, time)].join('.');
    return { ...after, [RESERVED]: { M: { ...after[RESERVED]?.M, v: FORMAT, mark: { S: text } } } };
  }

  /** The item's mark, if this function wrote what the item holds now. */
  ownMark(item: Item | undefined): Mark | undefined {
    const mark = parse(item);
    return mark?.kind === 'w' && mark.result === this.result(item) ? mark : undefined;
  }

  /** Whether only this function's writes lie between `seen` and `current`. */
  leadsTo(seen: Item | undefined, current: Item): boolean {
    return this.ownMark(current)?.base === (this.ownMark(seen)?.base ?? baseOf(contentHash(seen)));
  }

  /** Whether a stream record shows this function's own write, and so must not reach it. */
  isOwnChange(before: Item | undefined, after: Item | undefined, time: number): boolean {
    const mark = parse(after ?? before);
    if (!mark) return false;
    const age = Math.abs(time - mark.time);
    if (!after) return mark.kind === 'd' && age <= DELETE_WINDOW_MS && mark.result === this.result(before);
    if (markText(after) === markText(before) || age > WRITE_WINDOW_MS) return false;
    // Marking an item for deletion changes nothing that any function can see.
    if (mark.kind === 'd') return sameContent(before, after);
    return (
      this.ownMark(after) !== undefined && mark.change === change(mark.result, contentHash(before), mark.time)
    );
  }

  private result(item: Item | undefined): string {
    return digest(`${this.owner} ${contentHash(item)}`);
  }
}

function baseOf(hash: string): string {
  return hash.slice(0, 11);
}

function change(result: string, old: string, time: number): string {
  return digest(`${result} ${old} ${time}`);
}

export function markText(item: Item | undefined): string | undefined {
  return item?.[RESERVED]?.M?.['mark']?.S;
}

function parse(item: Item | undefined): Mark | undefined {
  const text = markText(item);
  if (text === undefined) return undefined;
  const [kind = '', time, born, base = '', origin = '', result = '', change = ''] = text.split('.');
  return { kind, time: Number(time), born: Number(born), base, origin, result, change };
}
