import type { Requests } from '../aws/requests.ts';
import { SECOND, type Clock } from '../../core/clock.ts';
import { TableError } from '../../core/errors.ts';
import { withoutMark } from '../../core/items/content.ts';
import { isExpired, toDocument } from '../../core/items/documents.ts';
import { addDecimals } from '../../core/items/exact-number.ts';
import { getOwn, RESERVED, type Item } from '../../core/items/item.ts';
import { keyOf } from '../../core/items/keys.ts';
import { moduleCodec } from '../../core/items/values.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { Address } from './address.ts';
import { Terms } from './conditions.ts';
import type { Rewritten, Tables } from './tables.ts';

/** Atomic additions. Those that meet on one counter go as one request, and each still gets its own total. */
export class Counters {
  private readonly gathering = new Map<string, { sum: string; stored: Promise<Rewritten> }>();
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly tables: Tables,
    private readonly requests: Requests,
    private readonly clock: Clock,
  ) {}

  /** `own` is the item as this addition alone left it. */
  async add(address: Address, field: string, by: string): Promise<Rewritten & { own: Item }> {
    const key = `${field.length} ${field}${address.cacheKey}`;
    const group = this.gathering.get(key) ?? this.gather(key, address, field);
    const share = (group.sum = addDecimals(group.sum, by));
    const { before, after } = await group.stored;
    const others = addDecimals(share, negate(group.sum));
    return { before, after, own: { ...after, [field]: { N: addDecimals(after![field]!.N!, others) } } };
  }

  private gather(key: string, address: Address, field: string): { sum: string; stored: Promise<Rewritten> } {
    const send = async (): Promise<Rewritten> => {
      await Promise.resolve();
      this.gathering.delete(key);
      const direct = this.tables.isPlain(address)
        ? await this.addDirectly(address, field, group.sum)
        : undefined;
      return direct ?? this.tables.rewrite(address, (item) => this.added(address, item, field, group.sum));
    };
    const group: { sum: string; stored: Promise<Rewritten> } = {
      sum: '0',
      stored: this.mutex.runExclusive(key, send),
    };
    this.gathering.set(key, group);
    return group;
  }

  /** One request, with no read, for the usual item: unexpired, with nothing of ours in it. */
  private async addDirectly(address: Address, field: string, by: string): Promise<Rewritten | undefined> {
    const { table, id } = address;
    const terms = new Terms();
    const [counter, ttl] = [terms.name(field), table.ttlAttribute && terms.name(table.ttlAttribute)];
    const clauses = [
      `attribute_not_exists(${terms.name(RESERVED)})`,
      `(attribute_not_exists(${counter}) OR attribute_type(${counter},${terms.value({ S: 'N' })}))`,
      ttl &&
        `(attribute_not_exists(${ttl}) OR ${ttl}>${terms.value({ N: String(this.clock.now() / SECOND) })})`,
    ];
    const result = await this.requests.conditional('UpdateItem', {
      TableName: table.name,
      Key: keyOf(table, id),
      UpdateExpression: `ADD ${counter} ${terms.value({ N: by })}`,
      ConditionExpression: clauses.filter(Boolean).join(' AND '),
      ReturnValues: 'ALL_NEW',
      ...terms.all(),
    });
    if (typeof result === 'string') return undefined;
    this.tables.remember(address, result.Attributes);
    return { before: undefined, after: result.Attributes };
  }

  private added({ table, id }: Address, stored: Item | undefined, field: string, by: string): Item {
    const item =
      stored && !isExpired(table, stored, this.clock.now()) ? withoutMark(stored) : keyOf(table, id);
    const document = item[RESERVED] ? toDocument(table, item, moduleCodec) : {};
    const count = getOwn(item, field) ?? { N: '0' };
    if (count.N === undefined || document === null || Object.getPrototypeOf(document) !== Object.prototype) {
      throw new TableError(
        `Cannot count in "${field}" of ${id}: the document must be an object, and that field a number.`,
        { code: 'NOT_A_NUMBER' },
      );
    }
    return { ...item, [field]: { N: addDecimals(count.N, by) } };
  }
}

function negate(decimal: string): string {
  return decimal.startsWith('-') ? decimal.slice(1) : `-${decimal}`;
}
