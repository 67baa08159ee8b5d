import { Buffer } from 'node:buffer';
import type { Input, TransactionAction } from '../../io/aws/dynamo-actions.ts';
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
  stringIn,
  type RowKey,
} from './rows.ts';

/** A larger payload is cut into parts. A row holds 400 KB, and a change may carry two images of that size. */
const PART_BYTES = 300_000;

/** A write to one row, in DynamoDB's expression language. `#name` stands for the attribute `name`. */
export interface Update {
  readonly expression: string;
  readonly condition?: string;
  readonly values?: Item;
}

/** The table in which a function keeps its own state. Reads are consistent. Gets, puts and deletes are batched. */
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

  /** Returns the updated row, or undefined if the condition failed. */
  async update(key: RowKey, update: Update): Promise<Item | undefined> {
    const input = { ...this.updateInput(key, update), ReturnValues: 'ALL_NEW' } as const;
    const result = await this.requests.conditional('UpdateItem', input);
    const refused = typeof result === 'string';
    return refused ? undefined : result.Attributes;
  }

  /** The update as a request of its own, or as an action of a transaction. */
  updateInput(
    key: RowKey,
    { expression, condition, values }: Update,
  ): NonNullable<TransactionAction['Update']> {
    const UpdateExpression = withVersion(expression);
    return {
      TableName: this.schema.name,
      Key: rowKey(key),
      ExpressionAttributeNames: attributeNames(UpdateExpression, condition ?? ''),
      UpdateExpression,
      ConditionExpression: condition,
      ExpressionAttributeValues: { ...values, ':v': number(STATE_FORMAT) },
    };
  }

  /** The action that replaces a row by `next`, or deletes it, if the condition holds. */
  replacement(key: RowKey, next: Item | undefined, condition: string, values: Item): TransactionAction {
    const conditional = {
      TableName: this.schema.name,
      ExpressionAttributeNames: attributeNames(condition),
      ConditionExpression: condition,
      ExpressionAttributeValues: values,
    };
    return next ? { Put: { ...conditional, Item: next } } : { Delete: { ...conditional, Key: rowKey(key) } };
  }

  /** Sends a `replacement` by itself. Nothing happens if its condition fails. */
  async replace({ Put, Delete }: TransactionAction): Promise<void> {
    if (Put) await this.requests.conditional('PutItem', Put);
    if (Delete) await this.requests.conditional('DeleteItem', Delete);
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

  /**
   * Stores a row with a JSON payload of any size. A large payload is cut into parts, each in a row of its own.
   * The main row is written last, so whoever finds it also finds all its parts.
   */
  async putWithPayload(key: Required<RowKey>, attributes: Item, payload: unknown): Promise<void> {
    return this.put(key, { ...attributes, ...(await this.payloadAttributes(key, payload)) });
  }

  /** The attributes by which a row holds a payload. The parts of a large one are stored here, with `partAttributes`. */
  async payloadAttributes(key: Required<RowKey>, payload: unknown, partAttributes?: Item): Promise<Item> {
    const json = JSON.stringify(payload);
    if (Buffer.byteLength(json) <= PART_BYTES) return { payload: { S: json } };
    const bytes = Buffer.from(json);
    const pointer = {
      partsAt: { S: `${key.pk}~${digest(key.sk + json)}` },
      parts: number(Math.ceil(bytes.length / PART_BYTES)),
    };
    const writes = partKeys(pointer).map((partKey, index) => {
      const part = bytes.toString('base64', index * PART_BYTES, (index + 1) * PART_BYTES);
      return this.put(partKey, { ...partAttributes, bytes: { B: part } });
    });
    await Promise.all(writes);
    return pointer;
  }

  async payloadOf<T>(item: Item): Promise<T> {
    const parts = await Promise.all(partKeys(item).map((key) => this.readPart(key)));
    const json = item['payload']?.S ?? Buffer.concat(parts).toString();
    return JSON.parse(json) as T;
  }

  async deleteWithPayload(item: Item): Promise<void> {
    await this.delete(keyOfRow(item));
    await Promise.all(partKeys(item).map((key) => this.delete(key)));
  }

  private async readPart(key: RowKey): Promise<Buffer> {
    const part = await this.get(key);
    const base64 = part?.['bytes']?.B;
    if (base64 === undefined) throw new Error(`A part of the payload ${key.pk} is missing.`);
    return Buffer.from(base64, 'base64');
  }
}

/** The keys of the rows that hold the parts of a row's payload. A small payload has none. */
function partKeys(item: Item): RowKey[] {
  const length = numberIn(item, 'parts') ?? 0;
  return Array.from({ length }, (_, index) => ({ pk: stringIn(item, 'partsAt'), sk: String(index) }));
}

/** Extends an update expression so that it also sets the row's format version. */
function withVersion(expression: string): string {
  // DynamoDB allows only one SET clause.
  return expression.startsWith('SET ')
    ? expression.replace('SET ', 'SET #v = :v, ')
    : `SET #v = :v ${expression}`;
}

/** Maps each `#name` in the expressions to the attribute `name`. */
function attributeNames(...expressions: string[]): Record<string, string> {
  const placeholders = expressions.join(' ').match(/#\w+/g) ?? [];
  return Object.fromEntries(placeholders.map((placeholder) => [placeholder, placeholder.slice(1)]));
}
