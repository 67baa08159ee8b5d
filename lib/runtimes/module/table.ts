import { TableError } from '../../core/errors.ts';
import { expirySeconds } from '../../core/items/documents.ts';
import { keyAttributes, RESERVED, type Item } from '../../core/items/item.ts';
import { idOf } from '../../core/items/keys.ts';
import type { Query } from '../../io/tables/query.ts';
import { compareAndSwap, type SwapDecision } from '../bindings/compare-and-swap.ts';
import { keyValues } from '../bindings/key.ts';
import { QueryCursor } from '../bindings/query-cursor.ts';
import { runAsync } from '../bindings/steps.ts';
import { totalIn, type BoundTable } from '../bindings/table.ts';
import type { ModuleCall } from './module-call.ts';
import { atCaller, withCallerStack } from './stack.ts';
import type { ItemMeta, WritableTable, WriteOptions } from './types.ts';
import type { DocumentChange, Updater } from './update.ts';

/** OnDeploy waits for only one in this many plain writes, so that a loop of awaited writes goes in batches. */
const WRITES_AHEAD = 1000;

/** What all the tables of a module share, across its calls. */
export interface TableServices {
  readonly now: () => number;
  readonly updater: Updater;
}

/** A table binding in one call of a module. Its fields are private at run time too, as handlers hold it. */
export class ModuleTable implements WritableTable<unknown> {
  #deployWrites = 0;
  readonly #table: BoundTable;
  readonly #call: ModuleCall;
  readonly #services: TableServices;

  constructor(table: BoundTable, call: ModuleCall, services: TableServices) {
    this.#table = table;
    this.#call = call;
    this.#services = services;
  }

  async get(key: unknown, options?: { fresh?: boolean }): Promise<unknown> {
    const table = this.#table;
    const item = await this.#call.operations.read(table.name, table.id(key), options?.fresh === true);
    return this.#document(item);
  }

  async *query(query: Query): AsyncIterable<{ meta: ItemMeta; doc: unknown }> {
    const table = this.#table;
    const cursor = new QueryCursor(table, query, this.#services.now);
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
    const table = this.#table;
    const id = table.idToWrite(key);
    const next = JSON.parse(this.#json(id, doc, options)) as Item;
    const decide = (stored: Item | undefined): SwapDecision<'exists'> =>
      table.live(stored, this.#services.now()) ? { refusal: 'exists' } : { next };
    const steps = compareAndSwap({
      table,
      id,
      guess: undefined,
      guessIsFresh: false,
      recurse: false,
      decide,
    });
    const result = await withCallerStack(runAsync(this.#call.operations, steps));
    return 'after' in result;
  }

  async increment(key: unknown, field = 'count', by = 1): Promise<number> {
    const table = this.#table;
    if (typeof field !== 'string' || field === '' || !Number.isFinite(by))
      throw new TableError('increment takes a key, the name of a field and a finite number.');
    if (field === RESERVED || keyAttributes(table.schema).some(({ name }) => name === field))
      throw new TableError(`increment cannot change "${field}": it is part of the key, or reserved.`);
    const id = table.idToWrite(key);
    const item = await withCallerStack(this.#call.operations.add(table.name, id, field, String(by)));
    return totalIn(item, field) as number;
  }

  async update(key: unknown, change: DocumentChange): Promise<unknown> {
    const id = this.#table.idToWrite(key);
    if (typeof change !== 'function')
      throw new TableError('update takes a key and a function that returns the new document.');
    const item = await withCallerStack(this.#services.updater.update(this.#call, this.#table, id, change));
    return this.#document(item);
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
    const live = this.#table.live(item, this.#services.now());
    return live && this.#table.document(live);
  }
}
