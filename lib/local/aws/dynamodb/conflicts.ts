import { keyAttributes, type Item, type TableSchema } from '../../../core/items/item.ts';
import type { Chance } from '../faults.ts';
import { AwsError, type Json } from '../protocol.ts';
import type { Timeline } from '../timeline.ts';

/** A transaction takes no time here. It counts as going on for this much longer, as it would on AWS. */
const LINGER_MS = 10;

interface BatchWrite {
  readonly PutRequest?: { readonly Item?: Item };
  readonly DeleteRequest?: { readonly Key?: Item };
}

/** The `transactionConflict` fault as plain writes meet it: it strikes only on the items of a transaction. */
export class Conflicts {
  /** The time until which each item belongs to a transaction. */
  private readonly heldUntil = new Map<string, number>();

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly schemaOf: (table: string) => TableSchema | undefined,
  ) {}

  /** Runs a transaction, whose actions are given as plain requests, and holds their items meanwhile. */
  async hold<T>(requests: readonly Json[], transaction: () => Promise<T>): Promise<T> {
    if (!this.chance.faults.transactionConflict) return transaction();
    const items = requests.map((request) => this.itemOf(request));
    for (const item of items) this.heldUntil.set(item, Infinity);
    try {
      return await transaction();
    } finally {
      for (const item of items) this.heldUntil.set(item, this.timeline.now() + LINGER_MS);
    }
  }

  /** Throws if a PutItem, an UpdateItem or a DeleteItem meets a transaction. */
  checkWrite(request: Json): void {
    if (!this.meetsTransaction(request)) return;
    throw new AwsError('TransactionConflictException', 'Transaction is ongoing for the item');
  }

  /** Runs a BatchWriteItem without the writes that meet a transaction, and returns those as unprocessed. */
  async runBatch(input: Json, run: (input: Json) => Promise<Json>): Promise<Json> {
    if (this.heldUntil.size === 0) return run(input);
    const free: Record<string, BatchWrite[]> = {};
    const unprocessed: Record<string, BatchWrite[]> = {};
    for (const [table, writes] of Object.entries(input['RequestItems'] as Record<string, BatchWrite[]>)) {
      for (const write of writes) {
        const request = { TableName: table, ...write.PutRequest, ...write.DeleteRequest };
        const part = this.meetsTransaction(request) ? unprocessed : free;
        part[table] = [...(part[table] ?? []), write];
      }
    }
    if (Object.keys(unprocessed).length === 0) return run(input);
    const output = Object.keys(free).length > 0 ? await run({ ...input, RequestItems: free }) : {};
    return { ...output, UnprocessedItems: unprocessed };
  }

  private meetsTransaction(request: Json): boolean {
    if (this.heldUntil.size === 0) return false;
    const heldUntil = this.heldUntil.get(this.itemOf(request)) ?? 0;
    return heldUntil >= this.timeline.now() && this.chance.strikes('transactionConflict');
  }

  /** A text that identifies the item that a request writes. The request may be invalid. */
  private itemOf(request: Json): string {
    const table = request['TableName'] as string;
    const item = (request['Key'] ?? request['Item']) as Item | undefined;
    const schema = this.schemaOf(table);
    const key = schema && keyAttributes(schema).map(({ name }) => item?.[name]);
    return JSON.stringify([table, key]);
  }
}
