import { deferred, type Deferred } from '../../core/deferred.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { idOf, keyOf } from '../../core/items/keys.ts';
import type { Input } from '../aws/dynamo-actions.ts';
import type { Requests } from '../aws/requests.ts';
import type { Address } from './address.ts';

/** DynamoDB's limit for BatchGetItem. */
const MAX_KEYS = 100;

/** The reads that go in one request, by item id. */
type Reads = Map<string, Deferred<Item | undefined>>;

/** Merges the consistent reads of one turn of the event loop into BatchGetItem requests. */
export class Reader {
  private readonly unsentByTable = new Map<TableSchema, Reads[]>();
  private readonly unsentByCacheKey = new Map<string, Promise<Item | undefined>>();

  constructor(private readonly requests: Requests) {}

  /** A read never joins a request that has already left, so its answer is never older than the read. */
  read({ table, id, cacheKey }: Address): Promise<Item | undefined> {
    const sameRead = this.unsentByCacheKey.get(cacheKey);
    if (sameRead) return sameRead;
    if (this.unsentByCacheKey.size === 0) setImmediate(() => this.flush());
    const answer = deferred<Item | undefined>();
    this.requestWithRoom(table).set(id, answer);
    this.unsentByCacheKey.set(cacheKey, answer.promise);
    return answer.promise;
  }

  private requestWithRoom(table: TableSchema): Reads {
    const unsent = this.unsentByTable.get(table) ?? [];
    const last = unsent.at(-1);
    if (last && last.size < MAX_KEYS) return last;
    const reads: Reads = new Map();
    unsent.push(reads);
    this.unsentByTable.set(table, unsent);
    return reads;
  }

  private flush(): void {
    for (const [table, unsent] of this.unsentByTable) {
      for (const reads of unsent) {
        this.send(table, reads).catch((error: unknown) => reads.forEach(({ reject }) => reject(error)));
      }
    }
    this.unsentByTable.clear();
    this.unsentByCacheKey.clear();
  }

  private async send(table: TableSchema, reads: Reads): Promise<void> {
    let Keys = Array.from(reads.keys(), (id) => keyOf(table, id));
    for (let attempt = 0; Keys.length > 0; attempt++) {
      if (attempt > 0) {
        await this.requests.backOff(attempt, `DynamoDB keeps leaving reads of ${table.name} unprocessed.`);
      }
      const input: Input<'BatchGetItem'> = { RequestItems: { [table.name]: { Keys, ConsistentRead: true } } };
      const { Responses, UnprocessedKeys } = await this.requests.dynamo('BatchGetItem', input);
      for (const item of Responses?.[table.name] ?? []) {
        const id = idOf(table, item);
        reads.get(id)?.resolve(item);
        reads.delete(id);
      }
      Keys = UnprocessedKeys?.[table.name]?.Keys ?? [];
    }
    // DynamoDB's answer leaves out the items that do not exist.
    for (const missing of reads.values()) missing.resolve(undefined);
  }
}
