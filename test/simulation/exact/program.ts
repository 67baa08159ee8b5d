import { defineFunction, table, timer, url, writableTable } from '../../../lib/index.ts';
import type { FunctionOptions } from '../../../lib/local/index.ts';
import type { Order, Paper, Tick, Total } from './order.ts';

/** The engine takes a different path for each of these. */
export interface Variant {
  readonly runtime: 'script' | 'module';
  readonly mayHaveOwnClients: boolean;
  /** Without it the function cannot draw tickets, and its counters need no condition. */
  readonly readsTotals: boolean;
}

/** One function that carries out orders, written for each runtime. */
export function program(variant: Variant, rev: number, apiUrl: string): FunctionOptions {
  const bindings = {
    totals: { table: 'totals' },
    papers: { table: 'papers' },
    rates: { table: 'rates' },
    tickets: { table: 'tickets', access: variant.readsTotals ? 'rw' : 'r' },
    api: { url: apiUrl },
  } as const;
  const code =
    variant.runtime === 'script'
      ? { script: script(variant, rev) }
      : { definition: definition(variant, rev) };
  return { ...code, bindings, retries: 2 };
}

function script({ readsTotals }: Variant, rev: number): string {
  const drawTicket = `papers['ticket ' + couchbase.increment(tickets, { id: 'last' }).doc.count] = paper;`;
  return `
    function OnDeploy() {
      rates.current = { rev: ${rev} };
    }
    function countOf(key) {
      var total = totals[key];
      return total ? total.count : 0;
    }
    function add(key, amount) {
      var count = countOf(key) + amount;
      totals[key] = { count: count };
      return count;
    }
    function swap(key, amount) {
      for (;;) {
        var read = couchbase.get(totals, { id: key });
        var written = read.success
          ? couchbase.replace(totals, read.meta, { count: read.doc.count + amount })
          : couchbase.insert(totals, { id: key }, { count: amount });
        if (written.success) return;
      }
    }
    function arm(tick) {
      var reference = tick.keepsReference ? tick.name : tick.name + ' ' + tick.left;
      createTimer(Ring, new Date(Date.now() + tick.delay), reference, tick);
    }
    function take(step, order, id, path) {
      var paper = { v: order.v };
      if (step.kind === 'add') add(step.key, order.amount);
      if (step.kind === 'addToItem') add('item ' + id, order.amount);
      if (step.kind === 'swap') swap(step.key, order.amount);
      if (step.kind === 'count') couchbase.increment(totals, { id: step.key });
      if (step.kind === 'ticket') { ${readsTotals ? drawTicket : ''} }
      if (step.kind === 'invoice') papers['invoice ' + add('invoices', 1)] = paper;
      if (step.kind === 'request') curl('GET', api, { path: path });
      if (step.kind === 'timer') arm(step.tick);
      if (step.kind === 'addAroundRequest') {
        var count = countOf(step.key);
        curl('GET', api, { path: path });
        totals[step.key] = { count: count + order.amount };
      }
      if (step.kind === 'claim' && couchbase.insert(totals, { id: step.key }, { count: order.v }).success) {
        add('claims', 1);
        papers[step.key + ' by ' + order.v] = paper;
      }
      if (step.kind === 'transfer') {
        var from = countOf(step.key), to = countOf(step.to);
        totals[step.key] = { count: from - order.amount };
        totals[step.to] = { count: to + order.amount };
      }
    }
    function OnUpdate(order, meta) {
      log('order ' + order.v);
      var refused = order.throwsAt !== undefined && curl('GET', api, { path: '/once/' + order.v }).status !== 200;
      for (var index = 0; index <= order.steps.length; index++) {
        if (refused && index === order.throwsAt) throw new Error('refused');
        if (order.steps[index]) take(order.steps[index], order, meta.id, '/' + order.v + '-' + index);
      }
    }
    function OnDelete(meta) {
      log('delete ' + meta.id);
      delete totals['item ' + meta.id];
    }
    function Ring(tick) {
      log('tick ' + tick.name + ' ' + tick.left);
      add(tick.key, tick.amount);
      if (tick.left > 1) arm(Object.assign({}, tick, { left: tick.left - 1 }));
      if (tick.requests) curl('GET', api, { path: '/' + tick.name + '/' + tick.left });
    }`;
}

/** A handler that uses a name from outside itself counts as having clients of its own, so these share no helpers. */
function definition({ mayHaveOwnClients, readsTotals }: Variant, rev: number): FunctionOptions['definition'] {
  const writable = writableTable<Total>();
  const declaration = {
    source: table<Order>(),
    bindings: {
      totals: writable,
      papers: writableTable<Paper>(),
      rates: writableTable<object>(),
      tickets: readsTotals ? writable : (table() as unknown as typeof writable),
      api: url(),
    },
    timers: { ring: timer<Tick>() },
  };
  return defineFunction(declaration, {
    onDeploy: mayHaveOwnClients
      ? (_action, { rates }) => rates.put('current', { rev })
      : (_action, { rates, now }) => rates.put('current', { at: now() }),

    async onUpdate({ v, amount, steps, throwsAt }, { id }, context) {
      const { totals, papers, tickets, api, createTimer, now, log } = context;
      const countOf = async (key: string): Promise<number> => (await totals.get(key))?.count ?? 0;
      const add = async (key: string, by: number): Promise<number> => {
        const count = (await countOf(key)) + by;
        await totals.put(key, { count });
        return count;
      };
      log(`order ${v}`);
      const refused = throwsAt !== undefined && !(await api.get(`/once/${v}`)).ok;
      for (const [index, step] of steps.slice(0, refused ? throwsAt : undefined).entries()) {
        const path = `/${v}-${index}`;
        if (step.kind === 'add') await add(step.key, amount);
        if (step.kind === 'addToItem') await add(`item ${id}`, amount);
        if (step.kind === 'swap')
          await totals.update(step.key, (total) => ({ count: (total?.count ?? 0) + amount }));
        if (step.kind === 'count') await totals.increment(step.key);
        if (step.kind === 'ticket') await papers.put(`ticket ${await tickets.increment('last')}`, { v });
        if (step.kind === 'invoice') await papers.put(`invoice ${await add('invoices', 1)}`, { v });
        if (step.kind === 'request') await api.get(path);
        if (step.kind === 'timer') {
          const { tick } = step;
          const reference = tick.keepsReference ? tick.name : `${tick.name} ${tick.left}`;
          await createTimer('ring', new Date(now() + tick.delay), reference, tick);
        }
        if (step.kind === 'addAroundRequest') {
          const count = await countOf(step.key);
          await api.get(path);
          await totals.put(step.key, { count: count + amount });
        }
        if (step.kind === 'claim' && (await totals.insert(step.key, { count: v }))) {
          await add('claims', 1);
          await papers.put(`${step.key} by ${v}`, { v });
        }
        if (step.kind === 'transfer') {
          const [from, to] = await Promise.all([countOf(step.key), countOf(step.to)]);
          await totals.put(step.key, { count: from - amount });
          await totals.put(step.to, { count: to + amount });
        }
      }
      if (refused) throw new Error('refused');
    },

    async onDelete({ id }, { totals, log }) {
      log(`delete ${id}`);
      await totals.delete(`item ${id}`);
    },

    async ring(tick, { totals, api, createTimer, now, log }) {
      log(`tick ${tick.name} ${tick.left}`);
      const total = await totals.get(tick.key);
      await totals.put(tick.key, { count: (total?.count ?? 0) + tick.amount });
      const left = tick.left - 1;
      const reference = tick.keepsReference ? tick.name : `${tick.name} ${left}`;
      if (left > 0) await createTimer('ring', new Date(now() + tick.delay), reference, { ...tick, left });
      if (tick.requests) await api.get(`/${tick.name}/${tick.left}`);
    },
  });
}
