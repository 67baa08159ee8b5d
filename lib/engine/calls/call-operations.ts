import type { HttpRequest, HttpResponse } from '../../io/http/request.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { addressOf, type Address } from '../../io/tables/address.ts';
import type { Page, QueryInput } from '../../io/tables/query.ts';
import type { Swapped } from '../../io/tables/swapper.ts';
import type { Call } from './call.ts';
import type { AsyncOperations } from './operations.ts';
import type { Pending } from './pending.ts';
import type { InvocationScope } from './invocation-scope.ts';
import { handlerOf, subjectOf, type Timer } from '../../core/trigger.ts';
import { timerPk, timerRow } from '../state/timer-rows.ts';
import { WriteBack } from './write-back.ts';

const MAX_LOG_LINES = 100_000;

/** Carries out what one call asks for, in program order. */
export class CallOperations implements AsyncOperations {
  private writeBack?: WriteBack;
  private logLines = 0;

  constructor(
    private readonly scope: InvocationScope,
    private readonly call: Call,
    private readonly pending: Pending,
  ) {}

  read(table: string, id: string, fresh: boolean): Promise<Item | undefined> {
    return this.pending.read(() => {
      const { tables } = this.scope;
      const address = this.address(table, id);
      const read = (): Promise<Item | undefined> =>
        fresh ? tables.readFresh(address) : tables.read(address);
      // A shared read sees writes that are still on their way, so it need not wait for them. A fresh read must
      // wait, and so must a read of the source, where a write may yet be dropped.
      const earlier = fresh || tables.isSource(address) ? this.pending.after(address.cacheKey) : undefined;
      return earlier?.then(read) ?? read();
    });
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): Promise<void> {
    const { tables } = this.scope;
    const address = this.address(table, id);
    if (!tables.isSource(address))
      return this.pending.enqueueWrite(address.cacheKey, (after) => tables.write(address, json, after));
    const { item } = new LazyItem(json);
    return this.pending.enqueueWrite(address.cacheKey, async (after) => {
      await after;
      const result = await this.writeBackFor(address)?.write(address, item, recurse);
      if (!result) await tables.rewrite(address, () => item, { recurse });
      else if (result.kind === 'stale') this.call.stop(result);
      else if (result.kind === 'dropped') this.scope.record('DroppedWrites');
    });
  }

  swap(
    table: string,
    id: string,
    expected: Item | undefined,
    next: Item | undefined,
    recurse: boolean,
  ): Promise<Swapped> {
    const address = this.address(table, id);
    return this.pending.writeAndWait(address.cacheKey, async () => {
      const result = await this.scope.tables.swap(address, expected, next, { recurse });
      if (result.done) this.writeBackFor(address)?.rewritten({ before: expected, after: result.current });
      return result;
    });
  }

  add(table: string, id: string, field: string, by: string): Promise<Item> {
    const address = this.address(table, id);
    return this.pending.writeAndWait(address.cacheKey, async () => {
      const result = await this.scope.tables.counters.add(address, field, by);
      this.writeBackFor(address)?.rewritten(result);
      return result.own;
    });
  }

  query(input: QueryInput): Promise<Page> {
    return this.pending.read(async () => {
      await this.pending.after();
      return this.scope.tables.query(input);
    });
  }

  createTimer(timer: Timer): Promise<void> {
    const { tables, wakeups } = this.scope;
    const { due } = timer;
    const pk = timerPk(timer.callback, timer.reference);
    const address = this.scope.timerAddress(pk);
    const row = JSON.stringify(timerRow(pk, timer));
    return this.pending.enqueueWrite(address.cacheKey, (after) => {
      // The schedule comes first, so that no crash can leave a timer that nothing will wake up for.
      const schedule = wakeups.schedule(due);
      const ready = schedule ? Promise.all([after, schedule]) : after;
      return tables.write(address, row, ready).then(() => wakeups.stored({ pk, due }));
    });
  }

  hasTimer(callback: string, reference: string): Promise<boolean> {
    const address = this.scope.timerAddress(timerPk(callback, reference));
    return this.pending.read(async () => (await this.scope.tables.read(address)) !== undefined);
  }

  cancelTimer(callback: string, reference: string): Promise<void> {
    const address = this.scope.timerAddress(timerPk(callback, reference));
    return this.pending.enqueueWrite(address.cacheKey, (after) =>
      this.scope.tables.write(address, undefined, after),
    );
  }

  http(binding: string, request: HttpRequest): Promise<HttpResponse> {
    return this.pending.read(async () => {
      await this.pending.after();
      return this.scope.urls.send(binding, request, this.scope.requests, this.call);
    });
  }

  async log(line: string): Promise<void> {
    if (this.call.stopped || this.logLines > MAX_LOG_LINES) return;
    this.logLines++;
    const { trigger } = this.call;
    const text =
      this.logLines > MAX_LOG_LINES ? `This call's further lines are dropped, after ${MAX_LOG_LINES}.` : line;
    this.scope.host.telemetry.log(text, { handler: handlerOf(trigger), id: subjectOf(trigger) });
  }

  /** Undefined unless the address is that of the item that triggered the call. */
  private writeBackFor(address: Address): WriteBack | undefined {
    const { trigger } = this.call;
    if (trigger.kind !== 'change' || trigger.id !== address.id || !this.scope.tables.isSource(address))
      return undefined;
    this.writeBack ??= new WriteBack(this.scope.tables, trigger);
    return this.writeBack;
  }

  private address(table: string, id: string): Address {
    return addressOf(this.scope.revision.tables[table]!, id);
  }
}
