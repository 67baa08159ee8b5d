import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { defineFunction, table, timer } from '../../lib/index.ts';
import type { Simulation } from '../../lib/local/index.ts';
import { alarmClock, fill, onShortcut } from './loads.ts';

const DAY = 24 * HOUR;

export type Bill = Record<string, number>;

/** Counts requests, invocations and Lambda seconds from now on, with the sweep running as it does on AWS. */
function meter(sim: Simulation): { pass(ms: number): Promise<void>; read(times?: number): Bill } {
  const { lambda, scheduler, interceptors } = sim.aws;
  const bill: Bill = {};
  const add = (name: string, amount = 1): number => (bill[name] = (bill[name] ?? 0) + amount);
  const seconds = (): number => [...lambda.billed.values()].reduce((sum, ms) => sum + ms / 1000, 0);
  const [secondsBefore, invoke] = [seconds(), lambda.invoke.bind(lambda)];
  lambda.invoke = (name, ...rest) => (
    add(`${/function-(\w+)/.exec(name)![1]} invocations`),
    invoke(name, ...rest)
  );
  interceptors.add(({ action, caller }, proceed) => (caller && add(action), proceed()));
  return {
    async pass(ms) {
      for (let left = ms; left > 0; left -= 30 * MINUTE) {
        scheduler.noteFault();
        await sim.advance(Math.min(left, 30 * MINUTE));
      }
    },
    read(times = 1) {
      const all = Object.entries({ ...bill, 'Lambda seconds': seconds() - secondsBefore });
      return Object.fromEntries(all.map(([name, amount]) => [name, Math.round(amount * times)]));
    },
  };
}

/** A day of a function with no changes, and with one timer that arms itself again for the next day, or none. */
export function quietDay(withTimer: boolean): Promise<Bill> {
  const definition = defineFunction(
    { source: table(), timers: { daily: timer() } },
    {
      onDeploy: (_action, { createTimer, now }) =>
        withTimer && createTimer('daily', new Date(now() + DAY / 2), 'daily'),
      daily: (_context, { createTimer, now }) => createTimer('daily', new Date(now() + DAY), 'daily'),
    },
  );
  return onShortcut({ definition }, async (sim) => {
    await sim.deploy();
    await sim.advance(MINUTE);
    const day = meter(sim);
    await day.pass(DAY + MINUTE);
    return day.read();
  });
}

/** Ten minutes in the middle of an even flow of a million timers a day, scaled to the day. */
export function busyDay(): Promise<{ creating: Bill; firing: Bill }> {
  const [gap, minutes] = [DAY / 1e6, 14];
  return onShortcut(alarmClock().options, async (sim) => {
    await sim.deploy();
    await sim.advance(MINUTE);
    const [start, count] = [sim.aws.timeline.now() + HOUR, Math.round((minutes * MINUTE) / gap)];
    sim.fn.mapping!.enabled = false;
    await fill(sim, 'source', count, (index) => Math.round(start + index * gap));
    sim.fn.mapping!.enabled = true;
    const creation = meter(sim);
    await sim.settle();
    const creating = creation.read(1e6 / count);
    await creation.pass(start + 2 * MINUTE - sim.aws.timeline.now());
    const firing = meter(sim);
    await firing.pass(10 * MINUTE);
    return { creating, firing: firing.read(DAY / (10 * MINUTE)) };
  });
}
