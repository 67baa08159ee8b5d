import type { Simulation } from '../../../lib/local/index.ts';
import { Story } from '../story.ts';
import type { Api } from './api.ts';
import type { Order, Paper, Step, Tick, Total } from './order.ts';

/** G12. Works out from the outside writes alone what the tables must hold, whatever faults the function has met. */
export class TotalsModel extends Story {
  private readonly totals = new Map<string, number>();
  /** The orders that must have a paper in each series, once for each number that they draw. */
  private readonly drawers = { ticket: [] as number[], invoice: [] as number[] };
  /** The orders that have tried to insert each item. */
  private readonly claimants = new Map<string, number[]>();
  private readonly paths = new Set<string>();

  constructor(
    sim: Simulation,
    private readonly api: Api,
  ) {
    super(sim);
    sim.recording.log = (line) => {
      this.calls++;
      this.tell(line);
    };
    this.watch<Order>('source', (id, _before, order) => {
      if (!order) this.totals.delete(`item ${id}`);
      else order.steps.forEach((step, index) => this.expectStep(id, order, step, index));
    });
    this.watch<Total>('totals', () => {});
    this.watch<Paper>('papers', (id, before, after) => {
      if (before && before.v !== after?.v) this.violate(`G12: "${id}" was given out twice`);
    });
  }

  add(key: string, amount: number): void {
    this.totals.set(key, (this.totals.get(key) ?? 0) + amount);
  }

  /** Call this once the function has had the time and the peace to catch up. */
  async audit(): Promise<void> {
    const { sim } = this;
    for (const { error } of await sim.failures()) this.violate(`G9: a failure was kept for "${error}"`);
    if ((await sim.timers()).length > 0) this.violate('G8: a timer is left over');
    for (const path of this.paths)
      if (!this.api.paths.has(path)) this.violate(`G4: the request for ${path} was never sent`);

    const totals = await sim.table<Total>('totals').all();
    const papers = await sim.table<Paper>('papers').all();
    for (const key of new Set([...this.totals.keys(), ...Object.keys(totals)]))
      if (!this.claimants.has(key)) this.compare(key, totals[key]?.count, this.totals.get(key));
    const lastTicket = await sim.table<Total>('tickets').get('last');
    this.compare('the last ticket', lastTicket?.count ?? 0, this.drawers.ticket.length);
    this.auditSeries('ticket', papers);
    this.auditSeries('invoice', papers);
    for (const [key, claimants] of this.claimants) {
      const winner = totals[key]?.count ?? 0;
      if (!claimants.includes(winner)) this.violate(`G12: none of its claimants has inserted "${key}"`);
      const acted = Object.keys(papers).filter((id) => id.startsWith(`${key} by `));
      this.compare(`the paper of ${key}`, acted.join(), `${key} by ${winner}`);
    }
  }

  /** The numbers run from 1 without a gap, and each order has as many as it drew. */
  private auditSeries(series: 'ticket' | 'invoice', papers: Record<string, Paper>): void {
    const drawers = this.drawers[series];
    const count = Object.keys(papers).filter((id) => id.startsWith(series)).length;
    this.compare(`the number of ${series}s`, count, drawers.length);
    const holders = drawers.map((_, index) => papers[`${series} ${index + 1}`]?.v ?? 0);
    const listed = (orders: number[]): string => orders.toSorted((a, b) => a - b).join();
    this.compare(`the list of orders with ${series}s`, listed(holders), listed(drawers));
  }

  private compare<T extends number | string | undefined>(what: string, actual: T, expected: T): void {
    if (actual !== expected) this.violate(`G12: ${what} is ${actual}, and should be ${expected}`);
  }

  private expectStep(id: string, { v, amount }: Order, step: Step, index: number): void {
    switch (step.kind) {
      case 'add':
      case 'swap':
        return this.add(step.key, amount);
      case 'addAroundRequest':
        this.paths.add(`/${v}-${index}`);
        return this.add(step.key, amount);
      case 'addToItem':
        return this.add(`item ${id}`, amount);
      case 'count':
        return this.add(step.key, 1);
      case 'transfer':
        this.add(step.key, -amount);
        return this.add(step.to, amount);
      case 'invoice':
        this.drawers.invoice.push(v);
        return this.add('invoices', 1);
      case 'ticket':
        this.drawers.ticket.push(v);
        return;
      case 'request':
        this.paths.add(`/${v}-${index}`);
        return;
      case 'claim':
        return this.expectClaim(step.key, v);
      case 'timer':
        return this.expectTicks(step.tick);
    }
  }

  private expectClaim(key: string, v: number): void {
    const earlier = this.claimants.get(key) ?? [];
    if (earlier.length === 0) this.add('claims', 1);
    this.claimants.set(key, [...earlier, v]);
  }

  private expectTicks({ name, key, amount, left, requests }: Tick): void {
    this.add(key, amount * left);
    if (requests) for (let tick = left; tick > 0; tick--) this.paths.add(`/${name}/${tick}`);
  }
}
