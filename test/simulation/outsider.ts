import { setImmediate } from 'node:timers/promises';
import { SECOND } from '../../lib/core/clock.ts';
import type { Item } from '../../lib/core/items/item.ts';
import type { Simulation } from '../../lib/local/index.ts';
import type { Dice } from './dice.ts';
import type { Doc } from './program.ts';

/** Other programs, which write to a few items of the source. */
export class Outsider {
  /** Documents that it writes may make revisions before this one throw. */
  needs = 0;
  private versions = 0;
  private readonly keys: number;

  constructor(
    private readonly sim: Simulation,
    private readonly dice: Dice,
  ) {
    this.keys = dice.pick([1, 3, 3, 6]);
  }

  /** Several writes, while the function is at work on the earlier ones. */
  async burst(): Promise<void> {
    for (let left = 1 + this.dice.below(6); left > 0; left--) {
      await this.write();
      if (this.dice.oneIn(3)) this.sim.fn.mapping?.flush();
      for (let turns = this.dice.pick([0, 0, 4, 20]); turns > 0; turns--) await setImmediate();
    }
  }

  async write(): Promise<void> {
    const id = `k${this.dice.below(this.keys)}`;
    const style = this.dice.pick(['put', 'put', 'update', 'copy', 'delete']);
    if (style === 'delete') return this.sim.source.delete(id);
    const doc = this.document();
    if (style === 'put') return this.sim.source.put(id, doc);

    // These two leave the function's mark in the item, as programs that know nothing of it do.
    const send = (action: string, input: object) =>
      this.sim.aws.timeline.during(() =>
        this.sim.aws.dynamodb.handle(action, { TableName: 'source', ...input }),
      );
    const Key = { _id: { S: id } };
    const fields = Object.entries(doc).map(
      ([name, value]) =>
        [name, typeof value === 'number' ? { N: String(value) } : { S: String(value) }] as const,
    );
    if (style === 'update') {
      const AttributeUpdates = Object.fromEntries(fields.map(([name, Value]) => [name, { Value }]));
      await send('UpdateItem', { Key, AttributeUpdates });
    } else {
      const { Item } = await send('GetItem', { Key });
      await send('PutItem', { Item: { ...(Item as Item), ...Key, ...Object.fromEntries(fields) } });
    }
  }

  private document(): Doc {
    const { dice } = this;
    const due = (): number => this.sim.aws.timeline.now() + dice.pick([-5, 1, 8, 40, 200]) * SECOND;
    return {
      v: ++this.versions,
      act: dice.pick(['none', 'none', 'stamp', 'stamp', 'drop', 'spawn']),
      needs: dice.oneIn(10) ? this.needs : 0,
      due: dice.oneIn(4) ? due() : 0,
      once: dice.oneIn(12) ? due() : 0,
    };
  }
}
