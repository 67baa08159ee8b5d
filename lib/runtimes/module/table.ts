import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { keyValues } from '../bindings/key.ts';
import type { BoundTable } from '../bindings/table.ts';
import { deferred } from '../../core/deferred.ts';
import { TableError } from '../../core/errors.ts';
import { sameContent } from '../../core/items/content.ts';
import { expirySeconds, metadataOf } from '../../core/items/documents.ts';
import { parseNumber } from '../../core/items/exact-number.ts';
import { keyAttributes, RESERVED, type Item } from '../../core/items/item.ts';
import { idOf } from '../../core/items/keys.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import { firstPage, type Page, type Query, type QueryInput } from '../../io/tables/query.ts';
import type { KeyedMutex } from '../../core/keyed-mutex.ts';
import type { CallHandle } from './call-handle.ts';
import { answered, atCaller } from './stack.ts';
import type { ItemMeta, WritableTable, WriteOptions } from './types.ts';

/** OnDeploy's plain writes are not waited for one by one, up to this many. */
const WRITES_AHEAD = 1000;

export interface Shared {
  readonly now: () => number;
  /** Updates of one item queue here instead of racing each other. */
  readonly mutex: KeyedMutex;
}

/** A table binding in one call of a module. */
export class ModuleTable implements WritableTable<unknown> {
  #writes = 0;
  readonly #table: BoundTable;
  readonly #call: CallHandle;
  readonly #shared: Shared;

  constructor(table: BoundTable, call: CallHandle, shared: Shared) {
    this.#table = table;
    this.#call = call;
    this.#shared = shared;
  }

  async get(key: unknown, options?: { fresh?: boolean }): Promise<unknown> {
    const table = this.#table;
    return this.#document(
      await this.#call.operations.read(table.name, table.id(key), options?.fresh === true),
    );
  }

  async *query(query: Query): AsyncIterable<{ meta: ItemMeta; doc: unknown }> {
    const { schema, codec } = this.#table;
    let left = query?.limit ?? Infinity;
    for (let request: QueryInput | undefined = firstPage(schema, query); request;) {
      const { items, next }: Page = await answered(this.#call.operations.query(request));
      for (const item of items) {
        const [id, doc] = [idOf(schema, item), this.#document(item)];
        if (doc === undefined) continue;
        yield { meta: { id, key: keyValues(schema, id, codec) }, doc };
        if (--left === 0) return;
      }
      request = next;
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
    const item = JSON.parse(this.#json(id, doc, options)) as Item;
    for (let expected: Item | undefined; !table.live(expected, this.#shared.now());) {
      const { done, current } = await answered(
        this.#call.operations.swap(table.name, id, expected, item, false),
      );
      if (done) return true;
      expected = current;
    }
    return false;
  }

  async increment(key: unknown, field = 'count', by = 1): Promise<number> {
    const table = this.#table;
    if (typeof field !== 'string' || field === '' || !Number.isFinite(by))
      throw new TableError('increment takes a key, the name of a field and a finite number.');
    if (field === RESERVED || keyAttributes(table.schema).some(({ name }) => name === field))
      throw new TableError(`increment cannot change "${field}": it is part of the key, or reserved.`);
    const item = await answered(
      this.#call.operations.add(table.name, table.idToWrite(key), field, String(by)),
    );
    return parseNumber(item[field]!.N!) as number;
  }

  async update(key: unknown, change: (current: unknown) => unknown): Promise<unknown> {
    const id = this.#table.idToWrite(key);
    if (typeof change !== 'function')
      throw new TableError('update takes a key and a function that returns the new document.');
    const { signal } = this.#call;
    setMaxListeners(0, signal);
    const result = deferred<unknown>();
    // A stopped call's promises never settle, so its turn must end by the signal.
    const turn = (): Promise<void> =>
      new Promise((end) => {
        if (signal.aborted) return end();
        const finish = (): void => {
          signal.removeEventListener('abort', finish);
          end();
        };
        signal.addEventListener('abort', finish);
        void this.#update(id, change).then(result.resolve, result.reject).then(finish);
      });
    void this.#shared.mutex.runExclusive(cacheKeyOf(this.#table.name, id), turn);
    return await answered(result.promise);
  }

  async #update(id: string, change: (current: unknown) => unknown): Promise<unknown> {
    const [table, { operations }] = [this.#table, this.#call];
    // A shared read will do for a first guess, since the swap checks it. Only leaving the item alone checks nothing.
    let [stored, fresh] = [await operations.read(table.name, id, false), false];
    for (let round = 0; ; round++) {
      const live = table.live(stored, this.#shared.now());
      const doc = await change(live && table.document(live));
      const item =
        doc === undefined ? stored : table.item(id, doc, live && metadataOf(table.schema, live, table.codec));
      if (!fresh && sameContent(item, stored)) {
        const guess = stored;
        [stored, fresh] = [await operations.read(table.name, id, true), true];
        if (!sameContent(guess, stored)) continue;
      }
      const { done, current } = await operations.swap(table.name, id, stored, item, false);
      if (done) return this.#document(current);
      [stored, fresh] = [current, true];
      if (round > 0) await setTimeout(Math.random() * Math.min(2 ** round, 100));
    }
  }

  #json(id: string, doc: unknown, options: WriteOptions | undefined): string {
    try {
      const expiry =
        options?.expiresAt === undefined ? undefined : expirySeconds(options.expiresAt, 'expiresAt');
      return this.#table.json(id, doc, { expiry });
    } catch (error) {
      // A fault deep in a document is more frames away from the handler than a stack holds.
      throw atCaller(error);
    }
  }

  #write(id: string, json: string | undefined): Promise<void> | undefined {
    const stored = this.#call.operations.write(this.#table.name, id, json, false);
    return this.#call.trigger.kind === 'deploy' && ++this.#writes % WRITES_AHEAD !== 0 ? undefined : stored;
  }

  #document(item: Item | undefined): unknown {
    const live = this.#table.live(item, this.#shared.now());
    return live && this.#table.document(live);
  }
}
