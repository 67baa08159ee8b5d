import { contentHash, digest } from '../../lib/core/items/content.ts';
import type { Item } from '../../lib/core/items/item.ts';

type Json = Record<string, any>; // oxlint-disable-line typescript/no-explicit-any

/**
 * Just enough of DynamoDB for the workloads, at next to no cost, so that the contenders are what is measured.
 * It does not evaluate conditions: no workload has a conflict.
 */
export class Store {
  private readonly tables = new Map<string, Map<string, Item>>();
  /** Webhook bodies and schedules. */
  effects: string[] = [];

  table(name: string) {
    if (!this.tables.has(name)) this.tables.set(name, new Map());
    return this.tables.get(name)!;
  }

  put(table: string, item: Item) {
    this.table(table).set(idOf(item), item);
  }

  handle(action: string, input: Json): object {
    const table = this.table(input.TableName);
    switch (action) {
      case 'GetItem':
        return { Item: table.get(idOf(input.Key)) };
      case 'PutItem':
        this.put(input.TableName, input.Item);
        return {};
      case 'UpdateItem': {
        const item = updated(table.get(idOf(input.Key)) ?? input.Key, input);
        this.put(input.TableName, item);
        return input.ReturnValues ? { Attributes: item } : {};
      }
      case 'TransactWriteItems':
        for (const { Put, Update } of input.TransactItems)
          this.handle(Put ? 'PutItem' : 'UpdateItem', Put ?? Update);
        return {};
      case 'BatchGetItem': {
        const found = ([name, { Keys }]: [string, Json]) => [
          name,
          Keys.flatMap((key: Item) => this.table(name).get(idOf(key)) ?? []),
        ];
        return {
          Responses: Object.fromEntries(Object.entries<Json>(input.RequestItems).map(found)),
          UnprocessedKeys: {},
        };
      }
      case 'BatchWriteItem':
        for (const [name, writes] of Object.entries<Json[]>(input.RequestItems)) {
          for (const { PutRequest, DeleteRequest } of writes) {
            if (PutRequest) this.put(name, PutRequest.Item);
            else this.table(name).delete(idOf(DeleteRequest.Key));
          }
        }
        return { UnprocessedItems: {} };
      case 'Scan': {
        const segment = [...table.values()].filter(
          (_, index) => index % input.TotalSegments === input.Segment,
        );
        const from = input.ExclusiveStartKey
          ? segment.findIndex((item) => idOf(item) === idOf(input.ExclusiveStartKey)) + 1
          : 0;
        const Items = segment.slice(from, from + input.Limit);
        return {
          Items,
          LastEvaluatedKey: from + input.Limit < segment.length ? { id: Items.at(-1)!.id } : undefined,
        };
      }
      default:
        throw new Error(`The benchmark's DynamoDB lacks ${action}.`);
    }
  }

  /** What a contender has done, in a form that is the same for all that did the same. */
  output() {
    const items = ['output', 'source'].flatMap((name) =>
      Array.from(this.table(name).values(), (item) => `${name} ${contentHash(item)}`),
    );
    const timers = [...this.table('state').values()].flatMap(({ timer, context }) =>
      timer ? [{ ...JSON.parse(timer.S!), context: context!.S }] : [],
    );
    const lines = [
      ...items,
      ...this.effects,
      ...timers.map(({ reference, due, context }) => `${reference} ${due} ${context}`),
    ];
    return `${lines.length} ${digest(lines.sort().join('\n'))}`;
  }
}

function idOf({ id, pk, sk }: Item) {
  return id?.S ?? `${pk!.S} ${sk!.S}`;
}

function updated(
  before: Item,
  { UpdateExpression, ExpressionAttributeNames: names, ExpressionAttributeValues: values }: Json,
) {
  const item = { ...before };
  for (const [, name, value] of UpdateExpression.matchAll(/(#\w+) ?= ?(:\w+)/g))
    item[names[name]] = values[value];
  for (const [, name, value] of UpdateExpression.matchAll(/ADD (#\w+) (:\w+)/g)) {
    item[names[name]] = { N: String(Number(item[names[name]]?.N ?? 0) + Number(values[value].N)) };
  }
  return item;
}
