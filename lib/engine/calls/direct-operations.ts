import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Timer } from '../../core/trigger.ts';
import type { HttpRequest, HttpResponse } from '../../io/http/request.ts';
import type { Address } from '../../io/tables/address.ts';
import type { Page, QueryInput } from '../../io/tables/query.ts';
import type { Rewritten, Swapped } from '../../io/tables/swapper.ts';
import { timerPk, timerRow } from '../state/timer-rows.ts';
import { CallLog } from './call-log.ts';
import type { InvocationScope } from './invocation-scope.ts';
import type { AsyncOperations, ReadMode, SwapIntent } from './operations.ts';
import type { Pending } from './pending.ts';
import type { Run } from './run.ts';
import { WriteBack } from './write-back.ts';

/**
 * Carries out each operation as it is asked for, in program order. That is all that a stateless function needs, and
 * all that OnDeploy can use, since it may not run twice. `ExactOperations` passes its plain work on to this too.
 */
export class DirectOperations implements AsyncOperations {
  private writeBack?: WriteBack;
  private lines?: CallLog;

  constructor(
    private readonly scope: InvocationScope,
    private readonly run: Run,
    private readonly pending: Pending,
  ) {}

  read(table: string, id: string, mode: ReadMode): Promise<Item | undefined> {
    return this.pending.read(() => {
      const { tables } = this.scope;
      const address = this.scope.address(table, id);
      const isShared = mode === 'shared';
      const read = (): Promise<Item | undefined> =>
        isShared ? tables.read(address) : tables.readFresh(address);
      // A shared read sees writes that are still on their way, so it need not wait for them. Any other read must
      // wait, and so must a read of the source, where a write may yet be dropped.
      const earlier =
        !isShared || tables.isSource(address) ? this.pending.after(address.cacheKey) : undefined;
      return earlier?.then(read) ?? read();
    });
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): Promise<void> {
    const { tables } = this.scope;
    const address = this.scope.address(table, id);
    if (!tables.isSource(address))
      return this.pending.enqueueWrite(address.cacheKey, (after) => tables.write(address, json, after));
    const { item } = new LazyItem(json);
    return this.pending.enqueueWrite(address.cacheKey, async (after) => {
      await after;
      const result = await this.writeBackFor(address)?.write(address, item, recurse);
      if (!result) await tables.rewrite(address, () => item, { recurse });
      else if (result.kind === 'stale') this.run.stop(result);
      else if (result.kind === 'dropped') this.scope.record('DroppedWrites');
    });
  }

  swap(
    table: string,
    id: string,
    before: Item | undefined,
    next: Item | undefined,
    intent: SwapIntent,
  ): Promise<Swapped> {
    const address = this.scope.address(table, id);
    return this.pending.writeAndWait(address.cacheKey, async () => {
      const result = await this.scope.tables.swap(address, before, next, intent);
      if (result.done) this.noteSwap(address, { before, after: result.current });
      return result;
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
      return this.scope.urls.send(binding, request, this.scope.requests, this.run);
    });
  }

  async log(line: string): Promise<void> {
    if (this.run.stopped) return;
    this.lines ??= new CallLog(this.scope.host.telemetry, this.run.trigger, 'print');
    this.lines.add(line);
  }

  /** Whether this is the item that triggered the call. A plain write to it is a write-back. */
  isTriggerItem(address: Address): boolean {
    const { trigger } = this.run;
    return trigger.kind === 'change' && trigger.id === address.id && this.scope.tables.isSource(address);
  }

  /** A later write-back must know what the call's own swaps have done to the triggering item. */
  noteSwap(address: Address, swap: Rewritten): void {
    this.writeBackFor(address)?.rewritten(swap);
  }

  private writeBackFor(address: Address): WriteBack | undefined {
    const { trigger } = this.run;
    if (trigger.kind !== 'change' || !this.isTriggerItem(address)) return undefined;
    this.writeBack ??= new WriteBack(this.scope.tables, trigger);
    return this.writeBack;
  }
}
