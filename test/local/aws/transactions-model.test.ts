import type { TransactWriteItem } from '@aws-sdk/client-dynamodb';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { add, at, key, put, world } from './dynamodb-world.ts';

interface Action {
  readonly id: string;
  readonly kind: 'Put' | 'Update' | 'Delete' | 'ConditionCheck';
  readonly amount: number;
  readonly requires: 'nothing' | 'present' | 'absent';
}

interface Account {
  readonly n: { readonly N: string };
}

const IDS = ['a', 'b', 'c', 'd', 'e'];
const CONDITIONS = {
  nothing: 'attribute_not_exists(unused)',
  present: 'attribute_exists(n)',
  absent: 'attribute_not_exists(n)',
};

const anyAction: fc.Arbitrary<Action> = fc.record({
  id: fc.constantFrom(...IDS),
  kind: fc.constantFrom('Put', 'Update', 'Delete', 'ConditionCheck'),
  amount: fc.integer({ min: 0, max: 2 }),
  requires: fc.constantFrom('nothing', 'nothing', 'present', 'absent'),
});
const anyTransaction = fc.uniqueArray(anyAction, { minLength: 1, selector: ({ id }) => id });

function encode({ id, kind, amount, requires }: Action): TransactWriteItem {
  const requests = { Put: put(id, amount), Update: add(id, amount), Delete: at(id), ConditionCheck: at(id) };
  return { [kind]: { ...requests[kind], ConditionExpression: CONDITIONS[requires] } };
}

class Model {
  readonly numbers = new Map<string, number>();
  readonly records: string[] = [];

  /** Returns the cancellation codes, or undefined after a commit. */
  transact(actions: readonly Action[]): string[] | undefined {
    const codes = actions.map((action) => (this.holds(action) ? 'None' : 'ConditionalCheckFailed'));
    if (codes.includes('ConditionalCheckFailed')) return codes;
    for (const action of actions) this.apply(action);
    return undefined;
  }

  private holds({ id, requires }: Action): boolean {
    return requires === 'nothing' || this.numbers.has(id) === (requires === 'present');
  }

  private apply({ id, kind, amount }: Action): void {
    const before = this.numbers.get(id);
    const results = {
      Put: amount,
      Update: (before ?? 0) + amount,
      Delete: undefined,
      ConditionCheck: before,
    };
    const after = results[kind];
    if (after === before) return;
    if (after === undefined) {
      this.numbers.delete(id);
      this.records.push(`REMOVE ${id}`);
    } else {
      this.numbers.set(id, after);
      this.records.push(`${before === undefined ? 'INSERT' : 'MODIFY'} ${id}`);
    }
  }
}

/** Only the records of one item have an order. */
function byItem(records: readonly string[]): string[][] {
  return IDS.map((id) => records.filter((record) => record.endsWith(` ${id}`)));
}

test('transactions that are sent together are all or nothing, as if run one by one', async () => {
  const { aws, records, numbers } = await world();
  const send = (actions: Action[]): Promise<unknown> =>
    aws.dynamodb.handle('TransactWriteItems', { TransactItems: actions.map(encode) }).then(
      () => undefined,
      ({ details }) => details.CancellationReasons.map(({ Code }: { Code: string }) => Code),
    );

  const property = fc.asyncProperty(fc.array(anyTransaction, { maxLength: 12 }), async (transactions) => {
    for (const id of IDS) await aws.dynamodb.handle('DeleteItem', at(id));
    records.length = 0;
    const model = new Model();
    const outcomes = await Promise.all(transactions.map(send));
    expect(outcomes).toEqual(transactions.map((actions) => model.transact(actions)));
    expect(await numbers()).toEqual(Object.fromEntries(model.numbers));
    expect(byItem(records)).toEqual(byItem(model.records));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('no reader sees half a transfer, and no plain write is lost beside one', async () => {
  const { aws, db } = await world();
  for (const id of IDS) await db.putItem(put(id, 0));
  const send = <Output>(action: string, input: object) =>
    aws.dynamodb.handle(action, { ...input }) as Promise<Output>;
  const totals = new Set<number>();
  const note = (items: Account[]) => totals.add(items.reduce((sum, { n }) => sum + Number(n.N), 0));

  const jobs: ((turn: number) => Promise<unknown>)[] = [
    (turn) => {
      const TransactItems = [{ Update: add('a', -turn) }, { Update: add(IDS[1 + (turn % 4)]!, turn) }];
      return send('TransactWriteItems', { TransactItems });
    },
    () => send('UpdateItem', { ...add('a', 1), UpdateExpression: 'ADD visits :amount' }),
    async () => note((await send<{ Items: Account[] }>('Scan', { TableName: 'things' })).Items),
    async () => {
      const { Responses } = await send<{ Responses: { things: Account[] } }>('BatchGetItem', {
        RequestItems: { things: { Keys: IDS.map(key) } },
      });
      note(Responses.things);
    },
    async () => {
      const { Responses } = await send<{ Responses: { Item: Account }[] }>('TransactGetItems', {
        TransactItems: IDS.map((id) => ({ Get: at(id) })),
      });
      note(Responses.map(({ Item }) => Item));
    },
  ];
  await Promise.all(
    jobs.map(async (job) => {
      for (let turn = 1; turn <= 100; turn++) await job(turn);
    }),
  );
  expect([...totals]).toEqual([0]);
  expect((await db.getItem(at('a'))).Item).toMatchObject({ n: { N: '-5050' }, visits: { N: '100' } });
});
