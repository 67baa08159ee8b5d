import { SECOND } from '../../../core/clock.ts';
import { ignore } from '../../../core/deferred.ts';
import { expiryOf, isExpired } from '../../../core/items/documents.ts';
import type { Item, TableSchema } from '../../../core/items/item.ts';
import type { Chance } from '../faults.ts';
import type { Json } from '../protocol.ts';
import type { Timeline } from '../timeline.ts';

/** Deletes items when their TTL is reached. */
export class TtlExpiry {
  /** DeleteItem requests by the time at which they are due. Those of one time share an event on the timeline. */
  private readonly deletes = new Map<number, Json[]>();

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly deleteItem: (request: Json) => Promise<unknown>,
  ) {}

  /**
   * Schedules the deletion of an item that has just been written, if it has a TTL. A later write does not
   * cancel this. Instead the delete is conditional, and fails if the TTL has changed by then.
   */
  schedule(schema: TableSchema, key: Item, item: Item): void {
    const { ttlAttribute } = schema;
    if (ttlAttribute === undefined) return;
    const expiresAt = expiryOf(schema, item) * SECOND;
    // DynamoDB ignores a TTL that is years in the past.
    const willExpire = isExpired(schema, item, Math.max(this.timeline.now(), expiresAt));
    if (!willExpire) return;

    this.deletesAt(expiresAt + (this.chance.faults.ttlLag ?? 0)).push({
      TableName: schema.name,
      Key: key,
      ConditionExpression: '#ttl = :ttl',
      ExpressionAttributeNames: { '#ttl': ttlAttribute },
      ExpressionAttributeValues: { ':ttl': item[ttlAttribute] },
    });
  }

  private deletesAt(time: number): Json[] {
    const scheduled = this.deletes.get(time);
    if (scheduled) return scheduled;

    const requests: Json[] = [];
    this.deletes.set(time, requests);
    this.timeline.at(time, () => {
      this.deletes.delete(time);
      void this.timeline.during(() =>
        Promise.all(requests.map((request) => this.deleteItem(request).catch(ignore))),
      );
    });
    return requests;
  }
}
