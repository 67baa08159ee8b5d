import { SECOND, type Clock } from '../../core/clock.ts';
import { TableError } from '../../core/errors.ts';
import { withoutMark } from '../../core/items/content.ts';
import { isExpired, toDocument } from '../../core/items/documents.ts';
import { addDecimals, subtractDecimals } from '../../core/items/exact-number.ts';
import { getOwn, RESERVED, type Item } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import { moduleCodec } from '../../core/items/values.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';
import { Placeholders } from './placeholders.ts';
import type { Rewritten } from './swapper.ts';

/** What counters need of `Tables`. */
interface CounterStore {
  isPlain(address: Address): boolean;
  remember(address: Address, item: Item | undefined): void;
  rewrite(address: Address, change: (item: Item | undefined) => Item): Promise<Rewritten>;
}

/** Additions to one counter that go to DynamoDB as a single addition. */
interface Group {
  sum: string;
  readonly stored: Promise<Rewritten>;
}

/**
 * Atomic additions to a field of an item. A counter has one request in flight at a time, and the additions that
 * arrive meanwhile are summed and go as the next. Each caller is still told the total that it would have seen if the
 * additions had gone one by one.
 */
export class Counters {
  /** The groups that have not left yet, and so can still be joined. */
  private readonly openGroups = new Map<string, Group>();
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly store: CounterStore,
    private readonly requests: Requests,
    private readonly clock: Clock,
  ) {}

  /** `after` is the item as stored, and `own` is the item without the later additions of the same group. */
  async add(address: Address, field: string, by: string): Promise<Rewritten & { own: Item }> {
    const counterKey = `${field.length} ${field}${address.cacheKey}`;
    const group = this.openGroups.get(counterKey) ?? this.openGroup(counterKey, address, field);
    const sumSoFar = addDecimals(group.sum, by);
    group.sum = sumSoFar;

    const { before, after } = await group.stored;
    const total = after?.[field]?.N;
    if (total === undefined)
      throw new Error(`An addition to "${field}" of ${address.id} left no number there.`);
    const addedLater = subtractDecimals(group.sum, sumSoFar);
    return { before, after, own: { ...after, [field]: { N: subtractDecimals(total, addedLater) } } };
  }

  private openGroup(counterKey: string, address: Address, field: string): Group {
    const stored = this.mutex.runExclusive(counterKey, async (): Promise<Rewritten> => {
      // A free mutex runs this at once. Yielding lets the group be set up and take its first additions.
      await Promise.resolve();
      this.openGroups.delete(counterKey);
      const direct = this.store.isPlain(address)
        ? await this.addDirectly(address, field, group.sum)
        : undefined;
      return (
        direct ?? this.store.rewrite(address, (item) => this.withAddition(address, item, field, group.sum))
      );
    });
    const group: Group = { sum: '0', stored };
    this.openGroups.set(counterKey, group);
    return group;
  }

  /**
   * Adds with one request and no read. That works for the usual item, which has not expired and has no reserved
   * attribute. For any other the condition fails, and the result is undefined.
   */
  private async addDirectly(address: Address, field: string, by: string): Promise<Rewritten | undefined> {
    const { table, id } = address;
    const placeholders = new Placeholders();
    const counter = placeholders.name(field);
    const clauses = [
      `attribute_not_exists(${placeholders.name(RESERVED)})`,
      `(attribute_not_exists(${counter}) OR attribute_type(${counter},${placeholders.value({ S: 'N' })}))`,
    ];
    if (table.ttlAttribute) {
      const expiry = placeholders.name(table.ttlAttribute);
      const now = placeholders.value({ N: String(this.clock.now() / SECOND) });
      clauses.push(`(attribute_not_exists(${expiry}) OR ${expiry}>${now})`);
    }
    const result = await this.requests.conditional('UpdateItem', {
      TableName: table.name,
      Key: keyOf(table, id),
      UpdateExpression: `ADD ${counter} ${placeholders.value({ N: by })}`,
      ConditionExpression: clauses.join(' AND '),
      ReturnValues: 'ALL_NEW',
      ...placeholders.all(),
    });
    if (result === 'refused' || result === 'unsure') return undefined;
    this.store.remember(address, result.Attributes);
    return { before: undefined, after: result.Attributes };
  }

  /** An item that is missing or has expired starts again from its key alone. */
  private withAddition({ table, id }: Address, stored: Item | undefined, field: string, by: string): Item {
    const isLive = stored && !isExpired(table, stored, this.clock.now());
    const item = isLive ? withoutMark(stored) : keyOf(table, id);
    // Only an item with the reserved attribute can hold a document that is not an object.
    const document = item[RESERVED] ? toDocument(table, item, moduleCodec) : {};
    const isObject = document !== null && Object.getPrototypeOf(document) === Object.prototype;
    const count = getOwn(item, field) ?? { N: '0' };
    if (!isObject || count.N === undefined) {
      throw new TableError(
        `Cannot count in "${field}" of ${id}: the document must be an object, and that field a number.`,
        { code: 'NOT_A_NUMBER' },
      );
    }
    return { ...item, [field]: { N: addDecimals(count.N, by) } };
  }
}
