import { defineFunction, table, timer, url, writableTable } from 'tablewake';

interface Order {
  customer: string;
  symbol: string;
  quantity: number;
  dueAt: number;
  total?: number;
}

const needs = {
  source: writableTable<Order>(),
  bindings: {
    lookup: table<{ bySymbol: Record<string, number>; name: string }>(),
    output: writableTable(),
    hook: url(),
  },
};

export const enrich = defineFunction(needs, {
  async onUpdate(order, { id }, { lookup, output }) {
    const prices = await lookup.get('prices');
    await output.put(id, { ...order, price: prices!.bySymbol[order.symbol] });
  },
});

export const join = defineFunction(needs, {
  async onUpdate(order, { id }, { lookup, output }) {
    const customer = await lookup.get(order.customer);
    await output.put(id, { ...order, customerName: customer!.name });
  },
});

export const copy = defineFunction(needs, {
  onUpdate: (order, { id }, { output }) => output.put(id, { ...order }),
});
export { copy as backfill, copy as hotKeys };

export const filter = defineFunction(needs, {
  async onUpdate(order, { id }, { output }) {
    if (order.quantity < 0) await output.put(id, { ...order });
  },
});

export const writeBack = defineFunction(needs, {
  onUpdate: (order, { id }, { source }) => source.put(id, { ...order, total: order.quantity * 2 }),
});

export const counter = defineFunction(needs, {
  onUpdate: (order, _, { output }) => output.increment(order.customer),
});

const remindLater = defineFunction(
  { ...needs, timers: { remind: timer<{ id: string }>() } },
  {
    onUpdate: (order, { id }, { createTimer }) => createTimer('remind', new Date(order.dueAt), id, { id }),
    remind() {},
  },
);
export { remindLater as timer };

export const webhook = defineFunction(needs, {
  async onUpdate({ quantity }, { id }, { hook }) {
    if (!(await hook.post('', { id, quantity })).ok) throw new Error('refused');
  },
});

export const onDeploy = defineFunction(needs, {
  async onDeploy(_, { output }) {
    for (let n = 0; n < 10_000; n++) await output.put(`row-${n}`, { n });
  },
});
