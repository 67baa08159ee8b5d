// Lists each order that is still unpaid after a grace period.
import { constant, defineFunction, table, timer, writableTable } from 'tablewake';

export interface Order {
  readonly customer: string;
  readonly paid: boolean;
}

export default defineFunction(
  {
    source: table<Order>(),
    bindings: { overdue: writableTable<Order>(), graceMinutes: constant<number>() },
    timers: { flagOverdue: timer<{ id: string }>() },
  },
  {
    async onUpdate(order, { id, previous }, { overdue, graceMinutes, createTimer, cancelTimer, now }) {
      if (order.paid) {
        await cancelTimer('flagOverdue', id);
        await overdue.delete(id);
      } else if (previous?.paid !== false) {
        // Only a new debt starts the clock: editing an unpaid order buys no time.
        await createTimer('flagOverdue', new Date(now() + graceMinutes * 60_000), id, { id });
      }
    },

    async onDelete({ id }, { overdue, cancelTimer }) {
      await cancelTimer('flagOverdue', id);
      await overdue.delete(id);
    },

    async flagOverdue({ id }, { source, overdue }) {
      const order = await source.get(id, { fresh: true });
      if (order && !order.paid) await overdue.put(id, order);
    },
  },
);
