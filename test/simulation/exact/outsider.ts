import { setImmediate } from 'node:timers/promises';
import { SECOND } from '../../../lib/core/clock.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import type { Dice } from '../dice.ts';
import type { TotalsModel } from './model.ts';
import type { Order, Step } from './order.ts';

const KINDS: readonly Step['kind'][] = [
  'add',
  'addAroundRequest',
  'addToItem',
  'claim',
  'count',
  'invoice',
  'request',
  'swap',
  'ticket',
  'timer',
  'transfer',
];

/** Other programs, which place orders in the source and add to the function's totals. */
export class Outsider {
  private orders = 0;
  private readonly items: number;
  private readonly totals: number;
  /** Each seed has only some kinds of step, so that those meet each other often. */
  private readonly kinds: Step['kind'][];
  private readonly throws: boolean;

  constructor(
    private readonly sim: Simulation,
    private readonly model: TotalsModel,
    private readonly dice: Dice,
    drawsTickets: boolean,
  ) {
    this.items = dice.pick([2, 5, 12]);
    this.totals = dice.pick([2, 2, 4]);
    this.throws = dice.oneIn(2);
    const possible = KINDS.filter((kind) => drawsTickets || kind !== 'ticket');
    this.kinds = ['addToItem', dice.pick(possible), ...possible.filter(() => dice.oneIn(3))];
  }

  /** Several writes, while the function is at work on the earlier ones. */
  async burst(): Promise<void> {
    const { dice, sim } = this;
    for (let left = 3 + dice.below(8); left > 0; left--) {
      const id = `k${dice.below(this.items)}`;
      if (dice.oneIn(5)) await sim.source.delete(id);
      else await sim.source.put(id, this.order());
      if (dice.oneIn(5)) sim.fn.mapping?.flush();
      for (let turns = dice.pick([0, 0, 4, 20]); turns > 0; turns--) await setImmediate();
    }
  }

  /** Adds atomically, as a careful program would. */
  async addToTotal(): Promise<void> {
    const { aws } = this.sim;
    const key = this.total();
    const amount = this.amount();
    const input = {
      TableName: 'totals',
      Key: { _id: { S: key } },
      UpdateExpression: 'ADD #count :amount',
      ExpressionAttributeNames: { '#count': 'count' },
      ExpressionAttributeValues: { ':amount': { N: String(amount) } },
    };
    this.model.add(key, amount);
    await aws.timeline.during(() => aws.dynamodb.handle('UpdateItem', input));
  }

  private order(): Order {
    const { dice } = this;
    const v = ++this.orders;
    const steps = Array.from({ length: dice.pick([1, 1, 2, 3, 4]) }, (_, index) =>
      this.step(`${v}-${index}`),
    );
    const order = { v, amount: this.amount(), steps };
    return this.throws && dice.oneIn(6) ? { ...order, throwsAt: dice.below(steps.length + 1) } : order;
  }

  private step(name: string): Step {
    const { dice } = this;
    const kind = dice.pick(this.kinds);
    switch (kind) {
      case 'add':
      case 'addAroundRequest':
      case 'swap':
      case 'count':
        return { kind, key: this.total() };
      case 'claim':
        return { kind, key: `claim ${dice.below(6)}` };
      case 'transfer': {
        const from = dice.below(this.totals);
        return { kind, key: `total ${from}`, to: `total ${(from + 1) % this.totals}` };
      }
      case 'timer': {
        const tick = {
          name,
          key: this.total(),
          amount: this.amount(),
          left: dice.pick([1, 2, 3]),
          delay: dice.pick([-5, 1, 8, 40]) * SECOND,
          keepsReference: dice.oneIn(2),
          requests: dice.oneIn(4),
        };
        return { kind, tick };
      }
      default:
        return { kind };
    }
  }

  private total(): string {
    return `total ${this.dice.below(this.totals)}`;
  }

  /** Amounts differ widely, so that one that is lost and one that is doubled do not cancel out. */
  private amount(): number {
    return 10 + this.dice.below(100_000);
  }
}
