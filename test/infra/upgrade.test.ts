// A stack of version 0.1.0, with its own bundles, is updated to this version. The function's code stays the same.
// After the update, these tests look only at what a user can see, so they hold however the engine stores its state.
import { beforeAll, describe, expect, test } from 'vitest';
import * as current from '../../infra/index.ts';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { assemble, file, newStack, table } from '../rig/apps.ts';
import { hasFirstRelease, importFirstRelease } from '../rig/first-release.ts';
import type { Assembly, Rig } from '../rig/rig.ts';
import { running } from './steps.ts';

/*
 * Both functions keep a running total for each customer, and note every amount in it, so a change that is lost,
 * repeated or out of order shows. An order may ask for a reminder, whose timer counts how often it fires.
 * Whatever is marked `fragile` throws until the item `repaired` exists.
 */
const script = file(
  'totals.js',
  `function OnUpdate(order, meta) {
    if (order.fragile && !dst['repaired']) throw new Error('cannot take ' + meta.id);
    add(order.customer, order.amount);
    if (order.reminder) createTimer(remind, new Date(order.reminder.at), meta.id, order.reminder);
  }
  function OnDelete(meta) { add(meta.previous.customer, -meta.previous.amount); }
  function remind(reminder) {
    if (reminder.fragile && !dst['repaired']) throw new Error('cannot remind');
    dst[reminder.name] = (dst[reminder.name] ?? 0) + 1;
  }
  function add(customer, amount) {
    const account = dst[customer] ?? { total: 0, amounts: [] };
    dst[customer] = { total: account.total + amount, amounts: [...account.amounts, amount] };
  }`,
);
const module = file(
  'totals.ts',
  `import { defineFunction, table, timer, writableTable } from 'tablewake';
  export default defineFunction({ source: table(), bindings: { dst: writableTable() }, timers: { remind: timer() } }, {
    async onUpdate(order, { id }, { dst, createTimer }) {
      if (order.fragile && !(await dst.get('repaired'))) throw new Error('cannot take ' + id);
      await add(dst, order.customer, order.amount);
      if (order.reminder) await createTimer('remind', new Date(order.reminder.at), id, order.reminder);
    },
    onDelete: ({ previous }, { dst }) => add(dst, previous.customer, -previous.amount),
    async remind(reminder, { dst }) {
      if (reminder.fragile && !(await dst.get('repaired'))) throw new Error('cannot remind');
      await dst.put(reminder.name, ((await dst.get(reminder.name)) ?? 0) + 1);
    },
  });
  async function add(dst, customer, amount) {
    const account = (await dst.get(customer)) ?? { total: 0, amounts: [] };
    await dst.put(customer, { total: account.total + amount, amounts: [...account.amounts, amount] });
  }`,
);

/** Version 0.1.0 cuts a payload of over 300,000 bytes into parts. */
const LARGE_ORDER = { customer: 'bob', amount: 500, fragile: true, notes: 'é'.repeat(175_000) };

const KEPT_FAILURES = [
  { id: 'large', handler: 'OnUpdate', error: 'Error: cannot take large', doc: LARGE_ORDER },
  { id: 'small', handler: 'OnUpdate', error: 'Error: cannot take small', doc: { amount: 100 } },
  { id: 'c', handler: 'remind', error: 'Error: cannot remind', context: { name: 'failed reminder' } },
];

describe.skipIf(!hasFirstRelease())('an update from version 0.1.0', () => {
  let firstRelease: typeof current;
  beforeAll(async () => {
    firstRelease = await importFirstRelease();
  });

  test('a paused script keeps its parked records, its timers and its failures', async () => {
    const rig = await running(stackOf(firstRelease, script));
    await leaveTimersAndFailures(rig);
    expect(await rig.command('pause')).toBe('SUCCEEDED');
    await write(rig, 'a', { customer: 'ann', amount: 10 });
    await write(rig, 'a', { customer: 'ann', amount: 20 });
    await rig.aws.advance(21 * HOUR);
    await rig.table('Source').delete('a');
    await write(rig, 'a', { customer: 'ann', amount: 30 });
    // The stream has now dropped the first two records, so their parked copies are the only ones.
    await rig.aws.advance(21 * HOUR);
    expect(rig.metric('Parked')).toBe(4);
    await write(rig, 'a', { customer: 'ann', amount: 40 });

    await updateInPlace(rig, stackOf(current, script));
    expect(await rig.status()).toMatchObject({ state: 'paused', parked: true });
    expect(await rig.command('resume')).toBe('SUCCEEDED');
    await rig.aws.advance(10 * MINUTE);
    expect(await rig.status()).toMatchObject({ state: 'deployed', parked: false });
    await expectNothingLost(rig, { total: 186, amounts: [1, 2, 3, 10, 20, -20, 30, 40, 100] });
  });

  test('a running module keeps its timers, its failures and its place in the stream', async () => {
    const rig = await running(stackOf(firstRelease, module));
    await leaveTimersAndFailures(rig);

    await updateInPlace(rig, stackOf(current, module));
    expect(await rig.status()).toMatchObject({ state: 'deployed' });
    await write(rig, 'a', { customer: 'ann', amount: 10 });
    await expectNothingLost(rig, { total: 116, amounts: [1, 2, 3, 10, 100] });
  });
});

function stackOf({ Binding, EventingFunction }: typeof current, entry: string): Assembly {
  const stack = newStack({ bundling: true });
  const source = table(stack, 'Source');
  const dst = Binding.readWrite(table(stack, 'Dst'));
  new EventingFunction(stack, 'Fn', { entry, source, bindings: { dst }, retries: 0 });
  return assemble(stack);
}

/** Changes come a minute apart, because version 0.1.0 miscounts a total that two calls change at once. */
async function write(rig: Rig, id: string, order: object): Promise<void> {
  await rig.table('Source').put(id, order);
  await rig.aws.advance(MINUTE);
}

/** Leaves two pending timers, and the failures of `KEPT_FAILURES`. */
async function leaveTimersAndFailures(rig: Rig): Promise<void> {
  const now = rig.aws.timeline.now();
  const first = { name: 'first reminder', at: now + 48 * HOUR };
  const second = { name: 'second reminder', at: now + 72 * HOUR };
  const failing = { name: 'failed reminder', at: now + 10 * MINUTE, fragile: true };
  await write(rig, 'a', { customer: 'ann', amount: 1, reminder: first });
  await write(rig, 'b', { customer: 'ann', amount: 2, reminder: second });
  await write(rig, 'c', { customer: 'ann', amount: 3, reminder: failing });
  await write(rig, 'large', LARGE_ORDER);
  await write(rig, 'small', { customer: 'ann', amount: 100, fragile: true });
  await rig.aws.advance(10 * MINUTE);

  expect(await rig.table('Dst').all()).toEqual({ ann: { total: 6, amounts: [1, 2, 3] } });
  expect(rig.metric('Failed')).toBe(KEPT_FAILURES.length);
  const storedInParts = rig.calls.some(({ input }) => JSON.stringify(input).includes('"partsAt"'));
  expect(storedInParts).toBe(true);
}

/** Updates the stack, and checks that it has new code and still has the resources that hold state. */
async function updateInPlace(rig: Rig, assembly: Assembly): Promise<void> {
  const physicalIds = () => ({
    stateTable: rig.resource('DynamoDB', 'FnState').ref,
    logGroup: rig.resource('Logs::LogGroup', 'Fn').ref,
    gate: rig.resource('Custom::TablewakeFunction').ref,
    stateMachine: rig.resource('StateMachine', 'Fn').ref,
    scheduleGroup: rig.resource('ScheduleGroup').ref,
    mapping: rig.resource('EventSourceMapping').ref,
  });
  const streamCode = () => rig.resource('Lambda::Function', 'FnWorkersStream').props.Code.S3Key;
  const idsBefore = physicalIds();
  const codeBefore = streamCode();

  const status = await rig.deploy(assembly);
  expect({ status, reason: rig.stack.reason }).toEqual({ status: 'UPDATE_COMPLETE' });
  expect(streamCode()).not.toBe(codeBefore);
  expect(physicalIds()).toEqual(idsBefore);
}

/** Lets the timers fire, replays the failures, and checks that each has counted once. */
async function expectNothingLost(rig: Rig, ann: { total: number; amounts: number[] }): Promise<void> {
  const dst = rig.table('Dst');
  expect(await rig.timers()).toMatchObject([
    { callback: 'remind', reference: 'a', context: { name: 'first reminder' } },
    { callback: 'remind', reference: 'b', context: { name: 'second reminder' } },
  ]);
  // The timers fire before the replay, so that they depend on the wake-ups that the update has left.
  await rig.aws.advance(73 * HOUR);
  const fired = { 'first reminder': 1, 'second reminder': 1 };
  expect(await dst.all()).toMatchObject(fired);
  expect(await rig.failures()).toMatchObject(KEPT_FAILURES);

  await dst.put('repaired', true);
  expect(await rig.command('replay')).toBe('SUCCEEDED');
  await rig.aws.advance(HOUR);
  const bob = { total: 500, amounts: [500] };
  expect(await dst.all()).toEqual({ ann, bob, ...fired, 'failed reminder': 1, repaired: true });
  expect(await rig.failures()).toEqual([]);
  expect(await rig.timers()).toEqual([]);
}
