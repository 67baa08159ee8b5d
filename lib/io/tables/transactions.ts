import type { Clock } from '../../core/clock.ts';
import { TableError } from '../../core/errors.ts';
import { sameContent } from '../../core/items/content.ts';
import type { Item } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { CancellationReason, TransactionAction } from '../aws/dynamo-actions.ts';
import { conditionFailed } from '../aws/error-codes.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';
import { addition, conditionalWrite, conditionCheck, isWide, type ConditionalWrite } from './conditions.ts';
import type { ItemCache } from './item-cache.ts';
import { hasRoomForMark, markText, withVersionMark } from './marks.ts';
import type { Reader } from './reader.ts';
import type { Swapper } from './swapper.ts';
import type { Writer } from './writer.ts';

/** DynamoDB's limit for one transaction. */
export const MAX_ACTIONS = 100;
/** Each counter adds about 80 characters to a condition, which DynamoDB limits to 4 KB. */
const MAX_ADDITIONS = 40;

/** What a transaction does to one item. */
export interface ItemWrite {
  readonly address: Address;
  readonly next: LazyItem;
  /** What the item must still hold. Without it, the write is unconditional. */
  readonly expected?: LazyItem;
  /** Set if the write only adds these amounts to these fields, and nobody needs to know the totals. */
  readonly additions?: ReadonlyMap<string, string>;
  /** Lets a write to the source trigger the function. */
  readonly recurse: boolean;
}

/** The conditions that failed. Nothing was stored. */
export interface Cancelled {
  readonly writes: ItemWrite[];
  readonly actions: TransactionAction[];
}

interface PreparedWrite {
  readonly action: TransactionAction;
  /** What the item holds once the action is stored. After an addition that is unknown. */
  readonly result?: LazyItem;
}

interface TransactionParts {
  readonly requests: Requests;
  readonly clock: Clock;
  readonly cache: ItemCache;
  readonly reader: Reader;
  readonly writer: Writer;
  readonly swapper: Swapper;
}

const PERMANENT_REASONS = new Set<string | undefined>(['ValidationError', 'ItemCollectionSizeLimitExceeded']);

/** Stores the writes of several items together or not at all, and keeps the cache true to the result. */
export class Transactions {
  constructor(private readonly parts: TransactionParts) {}

  /**
   * Stores `writes` together with `actions`, which are ready to send. The result is undefined if that succeeded.
   * It rejects with `TableError` if DynamoDB finds a write invalid.
   */
  async commit(
    writes: readonly ItemWrite[],
    actions: readonly TransactionAction[],
  ): Promise<Cancelled | undefined> {
    const candidates = await Promise.all(writes.map((write) => this.prepare(write)));
    const prepared = candidates.filter((each) => each !== undefined);
    if (prepared.length < writes.length)
      return { writes: writes.filter((_, index) => !candidates[index]), actions: [] };

    const reasons = await this.send([...prepared.map(({ action }) => action), ...actions]);
    if (reasons) {
      return {
        writes: writes.filter((_, index) => conditionFailed(reasons[index])),
        actions: actions.filter((_, index) => conditionFailed(reasons[writes.length + index])),
      };
    }
    for (const [index, { address }] of writes.entries()) {
      const result = prepared[index]?.result;
      if (result) this.parts.cache.set(address.cacheKey, result);
      else this.parts.cache.delete(address.cacheKey);
    }
    return undefined;
  }

  /** Sends the transaction until it is stored or a condition fails. Throttling and rival transactions pass. */
  private async send(actions: TransactionAction[]): Promise<CancellationReason[] | undefined> {
    const { requests } = this.parts;
    for (let attempt = 0; ; attempt++) {
      const reasons = await requests.transact(actions);
      if (!reasons || reasons.some(conditionFailed)) return reasons;
      const reason = reasons.find(({ Code }) => PERMANENT_REASONS.has(Code));
      if (reason) throw new TableError(`DynamoDB refused the request: ${reason.Message}`);
      await requests.backOff(attempt, 'DynamoDB keeps cancelling a transaction.');
    }
  }

  /** The result is undefined if the item is already known not to hold what is expected. */
  private async prepare(write: ItemWrite): Promise<PreparedWrite | undefined> {
    const { clock, reader, writer, swapper } = this.parts;
    const { address, additions, expected } = write;
    // The write may be built on a plain write that is still on its way, and must not be overtaken by it.
    await writer.settled(address.cacheKey);
    if (!swapper.isSource(address)) {
      if (additions && additions.size <= MAX_ADDITIONS && !isWide(write.next.item))
        return { action: addition(address, additions, clock.now()) };
      if (!expected) return { action: unconditionalWrite(write), result: write.next };
    }
    // The own-write mark depends on what it replaces, so a write to the source is always conditional.
    const before = expected ? this.withStoredMark(address, expected.item) : await reader.read(address);
    return this.prepareSwap(write, before);
  }

  private async prepareSwap(
    write: ItemWrite,
    expected: Item | undefined,
  ): Promise<PreparedWrite | undefined> {
    const { reader, swapper } = this.parts;
    const { address, next } = write;
    if (swapper.changesNothing(address, expected, next.item, write))
      return { action: conditionCheck(address, expected), result: new LazyItem(expected) };
    const swap = await swapper.prepare(address, expected, next.item, write);
    if ('done' in swap) return undefined;
    const after = versioned(swap.nextFor(swap.before));
    const conditional = conditionalWrite(address, swap.before, after);
    if (conditional.blind && !sameContent(await reader.read(address), expected)) return undefined;
    return { action: actionOf(conditional), result: after === next.item ? next : new LazyItem(after) };
  }

  /** A call may have read the item before an earlier transaction marked it, and a condition covers the mark too. */
  private withStoredMark(address: Address, expected: Item | undefined): Item | undefined {
    const stored = this.parts.cache.get(address.cacheKey);
    return stored && sameContent(stored.item, expected) ? stored.item : expected;
  }
}

/** A wide item gets a new mark with each write, so that the function's other shards notice whatever has changed. */
function versioned(item: Item | undefined): Item | undefined {
  const needsMark = item && isWide(item) && markText(item) === undefined && hasRoomForMark(item);
  return needsMark ? withVersionMark(item) : item;
}

function unconditionalWrite({ address: { table, id }, next }: ItemWrite): TransactionAction {
  if (next.item) return { Put: { TableName: table.name, Item: next.item } };
  return { Delete: { TableName: table.name, Key: keyOf(table, id) } };
}

function actionOf({ action, input }: ConditionalWrite): TransactionAction {
  if (action === 'PutItem') return { Put: input };
  if (action === 'DeleteItem') return { Delete: input };
  return { Update: { ...input, UpdateExpression: input.UpdateExpression } };
}
