import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/core/clock.ts';
import { HANG_UP } from '../../lib/local/aws/server.ts';
import { app } from '../rig/apps.ts';
import type { Rig } from '../rig/rig.ts';
import { running } from './steps.ts';

/** Adds to a sum, a counter and a maximum, and counts in a timer. Most changes leave the maximum as it is. */
const sources = {
  'fn.js': `
    function OnUpdate(doc, meta) {
      dst.sum = { amount: (dst.sum || { amount: 0 }).amount + doc.amount };
      dst.most = { amount: Math.max((dst.most || doc).amount, doc.amount) };
      couchbase.increment(dst, { id: 'orders' });
      createTimer(Ring, new Date(Date.now() + 1000), meta.id, {});
    }
    function Ring() { couchbase.increment(dst, { id: 'rings' }); }`,
  'fn.ts': `
    import { defineFunction, table, timer, writableTable } from 'tablewake';
    export default defineFunction({ source: table(), bindings: { dst: writableTable() }, timers: { Ring: timer() } }, {
      async onUpdate({ amount }, { id }, { dst, createTimer, now }) {
        await dst.put('sum', { amount: ((await dst.get('sum'))?.amount ?? 0) + amount });
        await dst.put('most', { amount: Math.max((await dst.get('most'))?.amount ?? 0, amount) });
        await dst.increment('orders');
        await createTimer('Ring', new Date(now() + 1000), id);
      },
      async Ring(_, { dst }) { await dst.increment('rings'); },
    });`,
};

// Receipts are the same for both runtimes, so each layout of them is tried on one.
const CASES = [
  { name: 'fn.js', code: sources['fn.js'], parallelizationFactor: 1 },
  { name: 'fn.ts', code: sources['fn.ts'], parallelizationFactor: 2 },
];

test.each(CASES)(
  'the bundle of $name keeps exact totals, with a parallelization factor of $parallelizationFactor',
  async ({ name, code, parallelizationFactor }) => {
    const rig = await running(app(code, { parallelizationFactor }, name));
    const spec = JSON.parse(rig.resource('Custom::TablewakeFunction').props.Spec);
    expect(spec.source.regrouped).toBe(parallelizationFactor > 1 ? true : undefined);

    await rig.table('Source').put('largest', { amount: 100 });
    await rig.aws.settle();
    crashAfterNextCommit(rig);
    rig.aws.chance.faults = { redelivery: 0.3, rebatching: 0.5 };
    for (let amount = 1; amount <= 20; amount++) await rig.table('Source').put(`k${amount}`, { amount });
    await rig.aws.advance(2 * MINUTE);

    expect(await rig.failures()).toEqual([]);
    expect(await rig.table('Dst').all()).toEqual({
      sum: { amount: 310 },
      most: { amount: 100 },
      orders: { count: 21 },
      rings: { count: 21 },
    });
    expect(rig.iam.denied).toEqual([]);
    expect([...rig.iam.allowed]).toContain('dynamodb:ConditionCheckItem');
  },
);

function crashAfterNextCommit(rig: Rig): void {
  let hasCrashed = false;
  rig.aws.interceptors.add(async ({ action, caller }, proceed) => {
    const answer = await proceed();
    if (hasCrashed || action !== 'TransactWriteItems') return answer;
    hasCrashed = true;
    caller?.kill();
    throw HANG_UP;
  });
}
