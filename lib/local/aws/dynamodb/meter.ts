import { isDeepStrictEqual } from 'node:util';
import type { Item } from '../../../core/items/item.ts';
import type { Json } from '../protocol.ts';
import { indexesOf, indexWriteSizes, type Index } from './index-writes.ts';
import { billedSize, sum } from './item-size.ts';
import type { AccessLog, ItemAccess } from './observed-store.ts';

/** A function's requests to DynamoDB, and the units that AWS would bill for them on demand. */
export interface Usage {
  readonly requests: number;
  readonly readUnits: number;
  readonly writeUnits: number;
}

const READ_UNIT_BYTES = 4096;
const WRITE_UNIT_BYTES = 1024;
const TRANSACTION_FACTOR = 2;

interface BatchRead {
  readonly ConsistentRead?: boolean;
  readonly Keys: readonly Item[];
}

/** Adds up what the requests of Lambdas cost. */
export class Meter {
  private requests = 0;
  private readUnits = 0;
  private writeUnits = 0;
  private readonly indexes = new Map<string, readonly Index[]>();

  get usage(): Usage {
    return { requests: this.requests, readUnits: this.readUnits, writeUnits: this.writeUnits };
  }

  /** Must be given the CreateTable request of every table. */
  addTable(request: Json): void {
    this.indexes.set(request['TableName'] as string, indexesOf(request));
  }

  countRequest(): void {
    this.requests++;
  }

  /** Charges for any request but a transaction. One that has failed has no `output`. */
  charge(action: string, input: Json, log: AccessLog, output: Json | undefined): void {
    switch (action) {
      case 'PutItem':
      case 'UpdateItem':
      case 'DeleteItem':
      case 'BatchWriteItem':
        // A write whose condition has failed is charged by the item that it found.
        this.writeUnits += sum(log.items, (access) => writeUnits(largerImage(access, access.written?.after)));
        this.chargeIndexes(log.items);
        break;
      case 'GetItem':
        this.readUnits += sum(log.items, itemReadUnits) * consistencyFactor(input);
        break;
      case 'BatchGetItem':
        if (output) this.readUnits += batchReadUnits(input, log, output);
        break;
      case 'Query':
      case 'Scan':
        if (output) this.readUnits += pageReadUnits(log, output) * consistencyFactor(input);
    }
  }

  /** Charges for reading items of these sizes in a transaction. */
  chargeTransactionReads(sizes: readonly number[]): void {
    this.readUnits += TRANSACTION_FACTOR * sum(sizes, readUnits);
  }

  /** Charges for writing or checking items of these sizes in a transaction, whether it commits or not. */
  chargeTransactionWrites(sizes: readonly number[]): void {
    this.writeUnits += TRANSACTION_FACTOR * sum(sizes, writeUnits);
  }

  /** Charges for what the stored writes have changed in the indexes. That costs no more in a transaction. */
  chargeIndexes(accesses: readonly ItemAccess[]): void {
    for (const { table, before, written } of accesses) {
      if (!written) continue;
      for (const index of this.indexes.get(table) ?? [])
        this.writeUnits += sum(indexWriteSizes(index, before, written.after), writeUnits);
    }
  }
}

/** The size by which a write is charged. */
export function largerImage({ before }: ItemAccess, after: Item | undefined): number {
  return Math.max(billedSize(before), billedSize(after));
}

/** Each item is rounded up by itself. Dynalite also looks up those that it then leaves unprocessed. */
function batchReadUnits(input: Json, log: AccessLog, output: Json): number {
  const requests = input['RequestItems'] as Record<string, BatchRead>;
  const unprocessed = output['UnprocessedKeys'] as Record<string, BatchRead>;
  return sum(log.items, (access) => {
    const wasLeft = unprocessed[access.table]?.Keys.some((key) => hasKey(access.before, key));
    return wasLeft ? 0 : itemReadUnits(access) * consistencyFactor(requests[access.table]);
  });
}

function hasKey(item: Item | undefined, key: Item): boolean {
  return Object.entries(key).every(([name, value]) => isDeepStrictEqual(item?.[name], value));
}

/**
 * A page is rounded up as a whole, before any filter. An item that a local index has to fetch from its table is
 * charged by itself. Dynalite reads ahead, so the log may hold more than the page.
 */
function pageReadUnits(log: AccessLog, output: Json): number {
  const count = output['ScannedCount'] as number;
  const bytes = sum(log.scanned.slice(0, count), billedSize);
  return readUnits(bytes) + sum(log.items.slice(0, count), itemReadUnits);
}

function consistencyFactor(request: Json | BatchRead | undefined): number {
  return request?.ConsistentRead ? 1 : 0.5;
}

function itemReadUnits({ before }: ItemAccess): number {
  return readUnits(billedSize(before));
}

/** Finding nothing costs a unit too. */
function readUnits(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / READ_UNIT_BYTES));
}

function writeUnits(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / WRITE_UNIT_BYTES));
}
