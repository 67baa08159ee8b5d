import type { Item } from '../../core/items/item.ts';
import { firstPage, type Query, type QueryInput } from '../../io/tables/query.ts';
import { ask, type Steps } from './steps.ts';
import type { BoundTable } from './table.ts';

/** Reads a handler's query one page at a time, so that a handler which stops early pays for no more. */
export class QueryCursor {
  /** The request for the next page. Undefined once the last page has been fetched. */
  private request: QueryInput | undefined;
  /** How many more items the query's limit allows. */
  private remaining: number;

  /** Throws a `TableError` if the query is not valid. */
  constructor(
    private readonly table: BoundTable,
    query: Query,
    private readonly now: () => number,
  ) {
    this.request = firstPage(table.schema, query);
    this.remaining = query.limit ?? Infinity;
  }

  get hasNextPage(): boolean {
    return this.request !== undefined && this.remaining > 0;
  }

  /** Fetches a page. Take all its items before asking for the next, as they are counted when they are taken. */
  *nextPage(): Steps<Iterable<Item>> {
    if (!this.request) return [];
    const { items, next } = yield* ask('query', this.request);
    this.request = next;
    return this.liveItems(items);
  }

  /** Expired items do not count toward the limit, which is why DynamoDB is not asked to apply it. */
  private *liveItems(items: Item[]): Iterable<Item> {
    for (const item of items) {
      if (this.remaining === 0) return;
      if (!this.table.live(item, this.now())) continue;
      this.remaining--;
      yield item;
    }
  }
}
