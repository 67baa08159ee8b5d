import { HttpError, Interrupted, TableError } from '../errors.ts';
import type { HttpRequest, HttpResponse } from '../http/request.ts';
import type { Item } from '../items/item.ts';
import { addressOf, type Address } from '../tables/address.ts';
import type { Page, QueryInput } from '../tables/query.ts';
import type { Swapped } from '../tables/swapper.ts';
import { timerRow } from '../timers/rows.ts';
import type { Call } from './call.ts';
import { Effects } from './effects.ts';
import type { AsyncOperations } from './operations.ts';
import type { Shift } from './shift.ts';
import { describeThrown } from './thrown.ts';
import { handlerOf, subjectOf, type Timer } from './trigger.ts';
import { WriteBack } from './write-back.ts';

const MAX_LOG_LINES = 100_000;

/** Carries out what one call asks for, in program order. */
export class CallOperations implements AsyncOperations {
  readonly effects: Effects;
  /** Operations that have not ended. A module may leave some unawaited. */
  readonly outstanding = new Set<Promise<unknown>>();
  private writeBack?: WriteBack;
  private lines = 0;

  constructor(
    private readonly shift: Shift,
    private readonly call: Call,
  ) {
    this.effects = new Effects(call.trigger.kind === 'deploy', () => this.assertRunning());
  }

  read(table: string, id: string, fresh: boolean): Promise<Item | undefined> {
    return this.guard(() => {
      const { tables } = this.shift;
      const address = this.address(table, id);
      const read = (): Promise<Item | undefined> =>
        fresh ? tables.readFresh(address) : tables.read(address);
      // Other plain reads see writes that are still on their way. A write to the source may yet be dropped.
      const earlier = fresh || tables.isSource(address) ? this.effects.ended(address.slot) : undefined;
      return earlier?.then(read) ?? read();
    });
  }

  write(table: string, id: string, item: Item | undefined, recurse: boolean): Promise<void> {
    const { tables } = this.shift;
    const address = this.address(table, id);
    if (!tables.isSource(address)) return this.post(address, (after) => tables.write(address, item, after));
    return this.post(address, async (after) => {
      await after;
      const result = await this.writeBackFor(address)?.write(address, item, recurse);
      if (!result) await tables.rewrite(address, () => item, { recurse });
      else if (result.kind === 'stale') this.call.stop(result);
      else if (result.kind === 'dropped') this.shift.count('DroppedWrites');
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
    return this.inOrder(address, async () => {
      const result = await this.shift.tables.swap(address, expected, next, { recurse });
      if (result.done) this.writeBackFor(address)?.rewritten({ before: expected, after: result.current });
      return result;
    });
  }

  add(table: string, id: string, field: string, by: string): Promise<Item> {
    const address = this.address(table, id);
    return this.inOrder(address, async () => {
      const result = await this.shift.tables.counters.add(address, field, by);
      this.writeBackFor(address)?.rewritten(result);
      return result.own;
    });
  }

  query(input: QueryInput): Promise<Page> {
    return this.guard(async () => {
      await this.effects.ended();
      return this.shift.tables.query(input);
    });
  }

  createTimer(timer: Timer): Promise<void> {
    const { tables, alarms } = this.shift;
    const address = this.shift.timerAddress(timer.callback, timer.reference);
    return this.post(address, async (after) => {
      const schedule = alarms.schedule(timer.due);
      await tables.write(address, timerRow(timer), schedule ? Promise.all([after, schedule]) : after);
      await alarms.stored(timer);
    });
  }

  hasTimer(callback: string, reference: string): Promise<boolean> {
    return this.guard(
      async () => (await this.shift.tables.read(this.shift.timerAddress(callback, reference))) !== undefined,
    );
  }

  cancelTimer(callback: string, reference: string): Promise<void> {
    const address = this.shift.timerAddress(callback, reference);
    return this.post(address, (after) => this.shift.tables.write(address, undefined, after));
  }

  http(binding: string, request: HttpRequest): Promise<HttpResponse> {
    return this.guard(async () => {
      await this.effects.ended();
      this.assertRunning();
      return this.shift.urls.send(binding, request, this.shift.requests, this.call);
    });
  }

  async log(line: string): Promise<void> {
    const { trigger } = this.call;
    if (this.call.stopped || ++this.lines > MAX_LOG_LINES + 1) return;
    const text =
      this.lines > MAX_LOG_LINES ? `This call's further lines are dropped, after ${MAX_LOG_LINES}.` : line;
    this.shift.host.telemetry.log(text, { handler: handlerOf(trigger), id: subjectOf(trigger) });
  }

  /** A plain write. A script has long moved on when it ends, so any error ends the call instead of being thrown. */
  private post(address: Address, start: (after: Promise<void> | undefined) => Promise<void>): Promise<void> {
    const stop = (error: unknown): void =>
      this.call.stop(
        error instanceof TableError
          ? { kind: 'failed', thrown: describeThrown(error) }
          : { kind: 'interrupted', error },
      );
    return this.guard(() => this.effects.add(address.slot, (after) => start(after).catch(stop)));
  }

  private inOrder<T>(address: Address, effect: () => Promise<T>): Promise<T> {
    const { trigger } = this.call;
    // In OnDeploy only plain writes may pass each other.
    const earlier = trigger.kind === 'deploy' ? this.effects.ended() : undefined;
    const start = async (after: Promise<void> | undefined): Promise<T> => {
      await Promise.all([after, earlier]);
      this.assertRunning();
      return effect().catch((error: unknown) => this.sort(error));
    };
    return this.guard(() => this.effects.add(address.slot, start));
  }

  private guard<T>(operation: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.call.stopped) return;
      const work = operation()
        .catch((error: unknown) => this.sort(error))
        .then(
          (value) => this.outstanding.delete(work) && !this.call.stopped && resolve(value),
          (error: Error) => this.outstanding.delete(work) && !this.call.stopped && reject(error),
        ) as Promise<unknown>;
      this.outstanding.add(work);
    });
  }

  /** An error is the handler's to catch, or else it stops the call. */
  private sort(error: unknown): never {
    if (!(error instanceof TableError || error instanceof HttpError))
      this.call.stop({ kind: 'interrupted', error });
    throw error;
  }

  private assertRunning(): void {
    if (this.call.stopped) throw new Interrupted('The call was stopped.');
  }

  private writeBackFor(address: Address): WriteBack | undefined {
    const { trigger } = this.call;
    if (trigger.kind !== 'change' || trigger.id !== address.id || !this.shift.tables.isSource(address))
      return undefined;
    return (this.writeBack ??= new WriteBack(this.shift.tables, trigger));
  }

  private address(table: string, id: string): Address {
    return addressOf(this.shift.revision.tables[table]!, id);
  }
}
