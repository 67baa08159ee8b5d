import type { Input } from '../aws/dynamo-actions.ts';
import type { Requests } from '../aws/requests.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { idOf, keyOf } from '../../core/items/keys.ts';
import type { Address } from './address.ts';

const BATCH_KEYS = 100;

type Batch = Map<string, Deferred<Item | undefined>>;

/** Merges the consistent reads of one turn of the event loop into BatchGetItem requests. */
export class Reader {
  private readonly gathering = new Map<TableSchema, Batch[]>();
  private readonly waiting = new Map<string, Promise<Item | undefined>>();

  constructor(private readonly requests: Requests) {}

  /** Never joins a request that has left, so the answer is no older than the question. */
  read({ table, id, cacheKey }: Address): Promise<Item | undefined> {
    const twin = this.waiting.get(cacheKey);
    if (twin) return twin;
    if (this.waiting.size === 0) setImmediate(() => this.flush());
    const batches = this.gathering.get(table) ?? [];
    this.gathering.set(table, batches);
    if ((batches.at(-1)?.size ?? BATCH_KEYS) === BATCH_KEYS) batches.push(new Map());
    const answer = deferred<Item | undefined>();
    batches.at(-1)!.set(id, answer);
    this.waiting.set(cacheKey, answer.promise);
    return answer.promise;
  }

  private flush(): void {
    for (const [table, batches] of this.gathering) {
      for (const batch of batches) {
        this.send(table, batch).catch((error: unknown) => batch.forEach(({ reject }) => reject(error)));
      }
    }
    this.gathering.clear();
    this.waiting.clear();
  }

  private async send(table: TableSchema, batch: Batch): Promise<void> {
    let Keys = Array.from(batch.keys(), (id) => keyOf(table, id));
    for (let round = 0; Keys.length > 0; round++) {
      if (round > 0)
        await this.requests.backOff(round, `DynamoDB keeps leaving reads of ${table.name} unprocessed.`);
      const input: Input<'BatchGetItem'> = { RequestItems: { [table.name]: { Keys, ConsistentRead: true } } };
      const { Responses, UnprocessedKeys } = await this.requests.dynamo('BatchGetItem', input);
      for (const item of Responses?.[table.name] ?? []) {
        const id = idOf(table, item);
        batch.get(id)?.resolve(item);
        batch.delete(id);
      }
      Keys = UnprocessedKeys?.[table.name]?.Keys ?? [];
    }
    for (const missing of batch.values()) missing.resolve(undefined);
  }
}
