import { randomUUID } from 'node:crypto';
import { SECOND } from '../../core/clock.ts';
import { contentHash, digest, sameContent, withoutMark } from '../../core/items/content.ts';
import { FORMAT } from '../../core/items/documents.ts';
import { RESERVED, type Item } from '../../core/items/item.ts';
import { itemSize, MAX_ITEM_BYTES } from '../../core/items/limits.ts';

/** The room that a mark needs in an item. */
export const MARK_BYTES = 140;

/** How far a record's time may lie from its mark's. A copy of a mark that is older than this hides no change. */
const WRITE_WINDOW_MS = 30 * SECOND;
const DELETE_WINDOW_MS = 10 * SECOND;

const BASE_LENGTH = 11;

/**
 * `write` and `delete` hide a change from the function that made it. `recurse` hides nothing: it is there so that the
 * item differs, and DynamoDB makes a stream record, even if the content is the same.
 */
export type MarkKind = 'write' | 'delete' | 'recurse';

const LETTERS = { write: 'w', delete: 'd', recurse: 'r' } satisfies Record<MarkKind, string>;

const VERSION_LETTER = 'v';

/** A mark is stored as these fields in this order, joined by dots. */
interface Mark {
  /** One of `LETTERS`. */
  readonly kind: string;
  readonly time: number;
  /** When the function created this item, if nobody else has written it since. Otherwise it is 0. */
  readonly born: number;
  /** A short hash of what the last outside writer left. The function's own writes pass it on unchanged. */
  readonly base: string;
  /** Names the call that wrote. */
  readonly origin: string;
  /** A digest of the function and the new content, key included. */
  readonly result: string;
  /** A digest of `result`, the old content and the time. */
  readonly change: string;
}

/**
 * Own-write marks, which tell a function's writes to its source from everyone else's.
 *
 * A stream record does not say who wrote, so the function puts a mark in each item that it writes. Other programs
 * keep or copy that mark without knowing what it is, so its presence proves nothing. A mark therefore counts only if
 * it fits the function, the content before and after the write, and the time. In doubt, a write is someone else's.
 */
export class Marks {
  /** `owner` is unique to the function. */
  constructor(private readonly owner: string) {}

  /** Gives `after` with a mark for the write that turns `before` into it. */
  stamp(
    kind: MarkKind,
    before: Item | undefined,
    after: Item,
    time: number,
    origin = digest(randomUUID()),
  ): Item {
    const earlier = this.ownMark(before);
    const oldHash = contentHash(before);
    const born = before ? (earlier?.born ?? 0) : time;
    const base = earlier?.base ?? baseOf(oldHash);
    const result = this.resultDigest(after);
    const text = [LETTERS[kind], time, born, base, origin, result, changeDigest(result, oldHash, time)].join(
      '.',
    );
    return withMark(after, text);
  }

  /** The item's mark, if this function wrote what the item holds now. */
  ownMark(item: Item | undefined): Mark | undefined {
    const mark = parseMark(item);
    return mark?.kind === LETTERS.write && mark.result === this.resultDigest(item) ? mark : undefined;
  }

  /** Whether only this function's writes lie between `seen` and `current`. */
  leadsTo(seen: Item | undefined, current: Item): boolean {
    const seenBase = this.ownMark(seen)?.base ?? baseOf(contentHash(seen));
    return this.ownMark(current)?.base === seenBase;
  }

  /** Whether a stream record shows this function's own write, and so must not reach it. */
  isOwnChange(before: Item | undefined, after: Item | undefined, time: number): boolean {
    const mark = parseMark(after ?? before);
    if (!mark) return false;
    const age = Math.abs(time - mark.time);
    const marksDelete = mark.kind === LETTERS.delete;
    if (!after) return marksDelete && age <= DELETE_WINDOW_MS && mark.result === this.resultDigest(before);

    const isLeftOver = markText(after) === markText(before);
    if (isLeftOver || age > WRITE_WINDOW_MS) return false;
    // Marking an item for deletion changes nothing that any function can see.
    if (marksDelete) return sameContent(before, after);
    if (!this.ownMark(after)) return false;
    return mark.change === changeDigest(mark.result, contentHash(before), mark.time);
  }

  private resultDigest(item: Item | undefined): string {
    return digest(`${this.owner} ${contentHash(item)}`);
  }
}

/** An item that is too large for a mark is written without one, and so triggers the function. */
export function hasRoomForMark(item: Item): boolean {
  return itemSize(withoutMark(item)) + MARK_BYTES <= MAX_ITEM_BYTES;
}

/** Gives the item a mark that hides no change, and only differs from every other. A condition can use it as a version. */
export function withVersionMark(item: Item): Item {
  return withMark(item, `${VERSION_LETTER}.${digest(randomUUID())}`);
}

function withMark(item: Item, text: string): Item {
  return { ...item, [RESERVED]: { M: { ...item[RESERVED]?.M, v: FORMAT, mark: { S: text } } } };
}

export function markText(item: Item | undefined): string | undefined {
  return item?.[RESERVED]?.M?.['mark']?.S;
}

function baseOf(hash: string): string {
  return hash.slice(0, BASE_LENGTH);
}

function changeDigest(result: string, oldHash: string, time: number): string {
  return digest(`${result} ${oldHash} ${time}`);
}

function parseMark(item: Item | undefined): Mark | undefined {
  const text = markText(item);
  if (text === undefined) return undefined;
  const [kind = '', time, born, base = '', origin = '', result = '', change = ''] = text.split('.');
  return { kind, time: Number(time), born: Number(born), base, origin, result, change };
}
