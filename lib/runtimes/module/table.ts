import { TableError } from '../../core/errors.ts';
import { expirySeconds, metadataOf } from '../../core/items/documents.ts';
import { keyAttributes, RESERVED, type Item } from '../../core/items/item.ts';
import { idOf } from '../../core/items/keys.ts';
import { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { Query } from '../../io/tables/query.ts';
import { compareAndSwap, type SwapRequest, type SwapResult } from '../bindings/compare-and-swap.ts';
import { addToCounter, totalIn } from '../bindings/counter.ts';
import { keyValues } from '../bindings/key.ts';
import { QueryCursor } from '../bindings/query-cursor.ts';
import { runAsync } from '../bindings/steps.ts';
import type { BoundTable } from '../bindings/table.ts';
import type { ModuleCall } from './module-call.ts';
import { atCaller, withCallerStack } from './stack.ts';
import type { ItemMeta, WritableTable, WriteOptions } from './types.ts';

/** OnDeploy waits for only one in this many plain writes, so that a loop of awaited writes goes in batches. */
const WRITES_AHEAD = 1000;

/** A table binding in one call of a module. Its fields are private at run time too, as handlers hold it. */
export class ModuleTable implements WritableTable<unknown> {
  #deployWrites = 0;
  readonly #table: BoundTable;
  readonly #call: ModuleCall;
  readonly #now: () => number;
  #swaps?: KeyedMutex;

  constructor(table: BoundTable, call: ModuleCall, now: () => number) {
    this.#table = table;
    this.#call = call;
    this.#now = now;
  }

  async get(key: unknown, options?: { fresh?: boolean }): Promise<unknown> {
    const table = this.#table;
    const item = await this.#call.operations.read(
      table.name,
      table.id(key),
      options?.fresh === true ? 'fresh' : 'shared',
    );
    return this.#document(item);
  }

  async *query(query: Query): AsyncIterable<{ meta: ItemMeta; doc: unknown }> {
    const table = this.#table;
    const cursor = new QueryCursor(table, query, this.#now);
    while (cursor.hasNextPage) {
      const items = await withCallerStack(runAsync(this.#call.operations, cursor.nextPage()));
      for (const item of items) {
        const id = idOf(table.schema, item);
        yield { meta: { id, key: keyValues(table.schema, id, table.codec) }, doc: table.document(item) };
      }
    }
  }

  async put(key: unknown, doc: unknown, options?: WriteOptions): Promise<void> {
    const id = this.#table.idToWrite(key);
    await this.#write(id, this.#json(id, doc, options));
  }

  async delete(key: unknown): Promise<void> {
    await this.#write(this.#table.idToWrite(key), undefined);
  }

  async insert(key: unknown, doc: unknown, options?: WriteOptions): Promise<boolean> {
    const id = this.#table.idToWrite(key);
    const next = JSON.parse(this.#json(id, doc, options)) as Item;
    const result = await this.#swap(id, (stored) => (this.#live(stored) ? { refusal: 'exists' } : { next }));
    return 'after' in result;
  }

  async increment(key: unknown, field = 'count', by = 1): Promise<number> {
    const table = this.#table;
    if (typeof field !== 'string' || field === '' || !Number.isFinite(by))
      throw new TableError('increment takes a key, the name of a field and a finite number.');
    if (field === RESERVED || keyAttributes(table.schema).some(({ name }) => name === field))
      throw new TableError(`increment cannot change "${field}": it is part of the key, or reserved.`);
    const id = table.idToWrite(key);
    const count = { table, id, field, by: String(by) };
    const result = await this.#swap(
      id,
      (stored) => addToCounter(count, stored, this.#now()) ?? { refusal: 'no number' },
    );
    if ('after' in result) return totalIn(result.after, field) as number;
    throw new TableError(
      `Cannot count in "${field}" of ${id}: the document must be an object, and that field a number.`,
      { code: 'NOT_A_NUMBER' },
    );
  }

  async update(key: unknown, change: (current: unknown) => unknown): Promise<unknown> {
    const table = this.#table;
    const id = table.idToWrite(key);
    if (typeof change !== 'function')
      throw new TableError('update takes a key and a function that returns the new document.');
    const result = await this.#swap<never>(id, async (stored) => {
      const live = this.#live(stored);
      const document = await change(live && table.document(live));
      if (document === undefined) return { next: stored };
      return { next: table.item(id, document, live && metadataOf(table.schema, live, table.codec)) };
    });
    return this.#document('after' in result ? result.after : undefined);
  }

  /** A call's swaps of one item take turns, because racing each other they would mostly lose and start again. */
  #swap<Refusal>(id: string, decide: SwapRequest<Refusal>['decide']): Promise<SwapResult<Refusal>> {
    this.#swaps ??= new KeyedMutex();
    const steps = compareAndSwap({ table: this.#table, id, recurse: false, decide });
    return withCallerStack(this.#swaps.runExclusive(id, () => runAsync(this.#call.operations, steps)));
  }

  #json(id: string, doc: unknown, options: WriteOptions | undefined): string {
    try {
      const expiry =
        options?.expiresAt === undefined ? undefined : expirySeconds(options.expiresAt, 'expiresAt');
      return this.#table.json(id, doc, { expiry });
    } catch (error) {
      // A mistake deep in a document is found more frames away from the handler than a stack trace holds.
      throw atCaller(error);
    }
  }

  /** Starts a plain write, and returns what the handler must wait for. */
  #write(id: string, json: string | undefined): Promise<void> | undefined {
    const stored = this.#call.operations.write(this.#table.name, id, json, false);
    if (this.#call.trigger.kind !== 'deploy') return stored;
    this.#deployWrites++;
    return this.#deployWrites % WRITES_AHEAD === 0 ? stored : undefined;
  }

  #document(item: Item | undefined): unknown {
    const live = this.#live(item);
    return live && this.#table.document(live);
  }

  #live(item: Item | undefined): Item | undefined {
    return this.#table.live(item, this.#now());
  }
}
