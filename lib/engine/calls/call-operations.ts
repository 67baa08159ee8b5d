import { ignore } from '../../core/deferred.ts';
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
import { handlerOf, subjectOf } from '../../core/trigger.ts';
import { WriteBack } from './write-back.ts';

const MAX_LOG_LINES = 100_000;

/** Carries out what one call asks for, in program order. */
export class CallOperations implements AsyncOperations {
  private writeBack?: WriteBack;
  private lines = 0;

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
      // Other plain reads see writes that are still on their way. A write to the source may yet be dropped.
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

  createTimer(pk: string, due: number, json: string): Promise<void> {
    const { tables, wakeups } = this.scope;
    const address = this.scope.timerAddress(pk);
    return this.pending.enqueueWrite(address.cacheKey, (after) => {
      const schedule = wakeups.schedule(due);
      const ready = schedule ? Promise.all([after, schedule]) : after;
      return tables.write(address, json, ready).then(() => wakeups.stored({ pk, due }));
    });
  }

  hasTimer(pk: string): Promise<boolean> {
    return this.pending.read(
      async () => (await this.scope.tables.read(this.scope.timerAddress(pk))) !== undefined,
    );
  }

  cancelTimer(pk: string): Promise<void> {
    const address = this.scope.timerAddress(pk);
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
    const { trigger } = this.call;
    if (this.call.stopped || ++this.lines > MAX_LOG_LINES + 1) return;
    const text =
      this.lines > MAX_LOG_LINES ? `This call's further lines are dropped, after ${MAX_LOG_LINES}.` : line;
    this.scope.host.telemetry.log(text, { handler: handlerOf(trigger), id: subjectOf(trigger) });
  }

  /** Resolves once the effects asked for so far have ended. */
  effectsEnded(): Promise<void> {
    return this.pending.after()?.catch(ignore) ?? Promise.resolve();
  }

  private writeBackFor(address: Address): WriteBack | undefined {
    const { trigger } = this.call;
    if (trigger.kind !== 'change' || trigger.id !== address.id || !this.scope.tables.isSource(address))
      return undefined;
    return (this.writeBack ??= new WriteBack(this.scope.tables, trigger));
  }

  private address(table: string, id: string): Address {
    return addressOf(this.scope.revision.tables[table]!, id);
  }
}
