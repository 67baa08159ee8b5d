import { digest } from '../../../core/items/content.ts';
import type { Item } from '../../../core/items/item.ts';
import { idOf } from '../../../core/items/keys.ts';
import { LazyItem } from '../../../core/items/lazy-item.ts';
import { addressOf, type Address } from '../../../io/tables/address.ts';
import type { Page, QueryInput } from '../../../io/tables/query.ts';
import { schemaOf } from '../../state/control.ts';
import type { CallCommits } from './call-commits.ts';
import type { CallParts } from './call-parts.ts';
import type { CallReads } from './call-reads.ts';
import type { JournalStep } from './journal.ts';
import type { Version } from './stretch.ts';

/** Later pages whose items need no validation are not kept, so that a call can stream more than fits in memory. */
const MAX_JOURNALED_PAGES = 16;

/** An item of a query's answer, in the version that the handler gets. */
interface Found {
  readonly address: Address;
  readonly version: Version;
}

/** The queries of one run. The items that they find in a stateful table count as read. */
export class CallQueries {
  private pages = 0;

  constructor(
    private readonly parts: CallParts,
    private readonly commits: CallCommits,
    private readonly reads: CallReads,
  ) {}

  async query(input: QueryInput): Promise<Page> {
    const { batch, journal } = this.parts;
    const table = input.TableName ?? '';
    const name = { operation: 'query', target: table, key: digest(JSON.stringify(input)) } as const;
    const earlier = journal.take(name, false);
    const isRepeat = earlier !== undefined && journal.isApplied(earlier);
    const askedAt = batch.scope.tables.moment();
    const page = isRepeat ? (earlier.answer as Page) : await this.send(input);

    if (!this.findsWholeStatefulItems(input)) {
      this.pages++;
      if (this.pages > MAX_JOURNALED_PAGES) return page;
      return this.commits.whenFree(() => this.record({ ...name, answer: page }, earlier));
    }
    const found = await Promise.all(
      page.items.map((item) => this.update(table, item, isRepeat ? undefined : askedAt)),
    );
    return this.commits.whenFree(() => {
      for (const { address, version } of found) this.reads.see(address, version, 'shared');
      const items = found.map(({ version }) => version.value.item).filter((item) => item !== undefined);
      return this.record({ ...name, answer: { ...page, items } }, earlier);
    });
  }

  /** DynamoDB answers a query, so it must first have the call's own writes, and those of the item's earlier calls. */
  private async send(input: QueryInput): Promise<Page> {
    const { commits } = this;
    const { writes, writeBacks } = commits.stretch;
    const hasWrites = Array.from(writes.values()).some(
      ({ address }) => address.table.name === input.TableName,
    );
    if (hasWrites || writeBacks.length > 0) await commits.commit(false);
    else await commits.dependenciesEnded(commits.stretch);
    return commits.inactive(this.parts.direct.query(input));
  }

  /** A write cannot be made conditional on an item of which an index has only part. */
  private findsWholeStatefulItems({ TableName = '', IndexName }: QueryInput): boolean {
    const { batch } = this.parts;
    const index = schemaOf(batch.scope.revision, TableName).indexes.find(({ name }) => name === IndexName);
    return batch.isStatefulTable(TableName) && !index?.partial;
  }

  /** Replaces an item by a newer version, if there is one. `askedAt` is absent if the page comes from the journal. */
  private async update(table: string, item: Item, askedAt: number | undefined): Promise<Found> {
    const { scope, workspace } = this.parts.batch;
    const schema = schemaOf(scope.revision, table);
    const address = addressOf(schema, idOf(schema, item));
    const asFound = { value: new LazyItem(item) };
    if (askedAt === undefined) {
      const isOutdated = this.parts.journal.isOutdated(address.cacheKey);
      return { address, version: isOutdated ? await this.reads.load(address, 'shared') : asFound };
    }
    // What the batch has learned or written since the query left is newer than its answer. Anything else is older.
    const newer = workspace.peek(address.cacheKey, askedAt);
    if (!newer) scope.tables.forget(address.cacheKey);
    return { address, version: newer ?? asFound };
  }

  private record(step: JournalStep & { readonly answer: Page }, earlier: JournalStep | undefined): Page {
    const { journal } = this.parts;
    const isSame = earlier !== undefined && JSON.stringify(earlier.answer) === JSON.stringify(step.answer);
    if (isSame) {
      journal.repeat(earlier);
    } else {
      if (earlier) journal.revise(earlier, true);
      journal.record(step);
    }
    return step.answer;
  }
}
