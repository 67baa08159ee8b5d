import { Buffer } from 'node:buffer';
import type { Input } from '../../io/aws/dynamo-actions.ts';
import { Requests } from '../../io/aws/requests.ts';
import type { Host } from '../../io/aws/host.ts';
import { digest } from '../../core/items/content.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import { Tables } from '../../io/tables/tables.ts';
import {
  keyOfRow,
  number,
  numberIn,
  row,
  rowAddress,
  rowKey,
  STATE_FORMAT,
  stateSchema,
  type RowKey,
} from './rows.ts';

/** A payload above this goes into rows of its own. Two images of a 400 KB item fit in no one row. */
const PART_BYTES = 300_000;

export interface Update {
  readonly expression: string;
  readonly condition?: string;
  readonly values?: Item;
}

/** The function's own rows. Reads are consistent, and reads and plain writes go in batches. */
export class StateTable {
  readonly schema: TableSchema;
  private readonly tables: Tables;

  constructor(
    host: Pick<Host, 'aws' | 'clock' | 'stateTable'>,
    readonly requests = new Requests(host),
  ) {
    this.schema = stateSchema(host.stateTable);
    this.tables = new Tables(host, requests);
  }

  get(key: RowKey): Promise<Item | undefined> {
    return this.tables.readFresh(rowAddress(this.schema, key));
  }

  put(key: RowKey, attributes: Item): Promise<void> {
    return this.tables.write(rowAddress(this.schema, key), row(key, attributes));
  }

  delete(key: RowKey): Promise<void> {
    return this.tables.write(rowAddress(this.schema, key), undefined);
  }

  /**
   * Gives the updated row, or undefined if the condition failed. `#name` in an expression stands for the
   * attribute `name`.
   */
  async update(key: RowKey, { expression, condition, values }: Update): Promise<Item | undefined> {
    const version = '#v = :v';
    const UpdateExpression = expression.startsWith('SET ')
      ? `SET ${version}, ${expression.slice(4)}`
      : `SET ${version} ${expression}`;
    const result = await this.requests.conditional('UpdateItem', {
      ...this.request(key, UpdateExpression + ' ' + (condition ?? '')),
      UpdateExpression,
      ConditionExpression: condition,
      ExpressionAttributeValues: { ...values, ':v': number(STATE_FORMAT) },
      ReturnValues: 'ALL_NEW',
    });
    return typeof result === 'string' ? undefined : result.Attributes;
  }

  async deleteIf(key: RowKey, ConditionExpression: string, ExpressionAttributeValues: Item): Promise<void> {
    await this.requests.conditional('DeleteItem', {
      ...this.request(key, ConditionExpression),
      ConditionExpression,
      ExpressionAttributeValues,
    });
  }

  /** The rows under one `pk`, in the order of their `sk`. */
  pages(pk: string, Limit?: number, ExclusiveStartKey?: Item): AsyncGenerator<Item[]> {
    return this.requests.pages('Query', {
      TableName: this.schema.name,
      KeyConditionExpression: 'pk = :pk',
      ExpressionAttributeValues: { ':pk': { S: pk } },
      ConsistentRead: true,
      Limit,
      ExclusiveStartKey,
    });
  }

  /** The first rows under one `pk`. */
  async first(pk: string, limit: number, after?: Item): Promise<Item[]> {
    for await (const page of this.pages(pk, limit, after)) return page;
    return [];
  }

  scan(options: Partial<Input<'Scan'>> = {}): AsyncGenerator<Item[]> {
    return this.requests.pages('Scan', { ...options, TableName: this.schema.name, ConsistentRead: true });
  }

  /** Stores a row with a JSON payload of any size. The row comes last, so whoever finds it finds its parts. */
  async putWithPayload(key: Required<RowKey>, attributes: Item, payload: unknown): Promise<void> {
    const json = JSON.stringify(payload);
    if (Buffer.byteLength(json) <= PART_BYTES) return this.put(key, { ...attributes, payload: { S: json } });
    const bytes = Buffer.from(json);
    const parts = {
      partsAt: { S: `${key.pk}~${digest(key.sk + json)}` },
      parts: number(Math.ceil(bytes.length / PART_BYTES)),
    };
    const slice = (index: number): string =>
      bytes.toString('base64', index * PART_BYTES, (index + 1) * PART_BYTES);
    await Promise.all(partKeys(parts).map((part, index) => this.put(part, { bytes: { B: slice(index) } })));
    return this.put(key, { ...attributes, ...parts });
  }

  async payloadOf<T>(item: Item): Promise<T> {
    const parts = await Promise.all(partKeys(item).map((part) => this.get(part)));
    const json =
      item['payload']?.S ??
      Buffer.concat(parts.map((part) => Buffer.from(part!['bytes']!.B!, 'base64'))).toString();
    return JSON.parse(json) as T;
  }

  async deleteWithPayload(item: Item): Promise<void> {
    await this.delete(keyOfRow(item));
    await Promise.all(partKeys(item).map((part) => this.delete(part)));
  }

  private request(
    key: RowKey,
    expressions: string,
  ): Pick<Input<'UpdateItem'>, 'TableName' | 'Key' | 'ExpressionAttributeNames'> {
    const names = Array.from(
      expressions.matchAll(/#(\w+)/g),
      ([placeholder, name]) => [placeholder, name!] as const,
    );
    return {
      TableName: this.schema.name,
      Key: rowKey(key),
      ExpressionAttributeNames: Object.fromEntries(names),
    };
  }
}

function partKeys(item: Item): RowKey[] {
  return Array.from({ length: numberIn(item, 'parts') ?? 0 }, (_, index) => ({
    pk: item['partsAt']!.S!,
    sk: String(index),
  }));
}
