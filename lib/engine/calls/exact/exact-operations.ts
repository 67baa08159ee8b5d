import { ignore } from '../../../core/deferred.ts';
import { sameContent } from '../../../core/items/content.ts';
import type { Item } from '../../../core/items/item.ts';
import type { Timer } from '../../../core/trigger.ts';
import type { HttpRequest, HttpResponse } from '../../../io/http/request.ts';
import type { Address } from '../../../io/tables/address.ts';
import type { Page, QueryInput } from '../../../io/tables/query.ts';
import type { Swapped } from '../../../io/tables/swapper.ts';
import { timerPk } from '../../state/timer-rows.ts';
import { CallLog } from '../call-log.ts';
import type { InvocationScope } from '../invocation-scope.ts';
import type { AsyncOperations, ReadMessage, ReadMode, SwapIntent } from '../operations.ts';
import { never } from '../pending.ts';
import type { Outcome } from '../run.ts';
import { CallCommits } from './call-commits.ts';
import type { CallParts } from './call-parts.ts';
import { CallQueries } from './call-queries.ts';
import { CallReads } from './call-reads.ts';
import { requestOnce } from './call-requests.ts';
import { CallTurns } from './call-turns.ts';
import { CallWrites } from './call-writes.ts';

/** The operations of one run in a stateful function. They change nothing until the run commits (see exact-batch.ts). */
export class ExactOperations implements AsyncOperations {
  readonly resumed: boolean;
  private readonly scope: InvocationScope;
  /** The handler may act through clients of its own, so a write that it awaits must be stored when it resolves. */
  private readonly awaitsWrites: boolean;
  private readonly turns: CallTurns;
  private readonly commits: CallCommits;
  private readonly reads: CallReads;
  private readonly queries: CallQueries;
  private readonly writes: CallWrites;
  private readonly lines: CallLog;
  /** Whether the callback's own timer is pending, once the callback has changed that. */
  private rearmed?: boolean;
  private ended = false;

  constructor(private readonly parts: CallParts) {
    const { batch, journal, run } = parts;
    this.scope = batch.scope;
    this.awaitsWrites = this.scope.revision.spec.traits.mayHaveOwnClients;
    this.resumed = journal.startRun();
    this.turns = new CallTurns(parts);
    this.commits = new CallCommits(parts, this.turns);
    this.reads = new CallReads(parts, this.commits, this.turns);
    this.queries = new CallQueries(parts, this.commits, this.reads);
    this.writes = new CallWrites(parts, this.commits, this.reads);
    this.lines = new CallLog(this.scope.host.telemetry, run.trigger, 'hold');
    batch.ledger.rearm?.(run.trigger, undefined);
  }

  read(table: string, id: string, mode: ReadMode): Promise<Item | undefined> {
    return this.perform(() => this.reads.read(this.scope.address(table, id), mode));
  }

  query(input: QueryInput): Promise<Page> {
    return this.perform(() => this.queries.query(input));
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): Promise<void> {
    return this.perform(() =>
      this.storedIfAwaited(this.writes.write(this.scope.address(table, id), json, recurse)),
    );
  }

  swap(
    table: string,
    id: string,
    before: Item | undefined,
    next: Item | undefined,
    intent: SwapIntent,
  ): Promise<Swapped> {
    const address = this.scope.address(table, id);
    const succeed = (): Swapped => {
      this.parts.direct.noteSwap(address, { before, after: next });
      // After a swap that changed nothing, the handler knows what the item holds.
      const seen = this.reads.seen.get(address.cacheKey);
      if (seen?.by === 'toSwap') this.reads.seen.set(address.cacheKey, { ...seen, by: 'read' });
      return { done: true, current: next };
    };
    return this.perform(() => {
      const seen = this.reads.seen.get(address.cacheKey);
      // Only a module's own parallel operations can come between a swap and its read.
      if (!seen || !sameContent(seen.value.item, before)) return this.lose(address);
      const joined = this.writes.swap(address, seen, next, intent);
      if (!this.awaitsWrites) return joined ? joined.then(succeed) : succeed();
      const stored = this.commitAwaited(joined);
      return stored.then((won) => (won ? succeed() : this.commits.whenFree(() => this.lose(address))));
    });
  }

  createTimer(timer: Timer): Promise<void> {
    return this.setTimer(timer.callback, timer.reference, timer);
  }

  cancelTimer(callback: string, reference: string): Promise<void> {
    return this.setTimer(callback, reference, undefined);
  }

  hasTimer(callback: string, reference: string): Promise<boolean> {
    return this.perform(async () => {
      if (this.rearmed !== undefined && this.isOwnTimer(callback, reference)) return this.rearmed;
      const row = await this.reads.read(this.scope.timerAddress(timerPk(callback, reference)), 'shared');
      return row !== undefined;
    });
  }

  http(binding: string, request: HttpRequest): Promise<HttpResponse> {
    return this.perform(() => requestOnce(this.parts, this.commits, binding, request));
  }

  async log(line: string): Promise<void> {
    if (!this.parts.run.stopped) this.lines.add(line);
  }

  prefetch(read: ReadMessage): Promise<unknown> {
    const [name, target, key, mode = 'shared'] = read;
    const address =
      name === 'read' ? this.scope.address(target, key) : this.scope.timerAddress(timerPk(target, key));
    return this.perform(() => this.reads.prefetch(address, mode));
  }

  noteRead(table: string, id: string, mode: ReadMode, json: string | undefined): void {
    const address = this.scope.address(table, id);
    void this.perform(() => {
      if (this.reads.confirm(address, mode, json)) return undefined;
      return this.commits.rerun({ kind: 'conflict', outside: false }, [address.cacheKey]);
    });
  }

  /**
   * Commits the last stretch. A script that throws keeps its effects, as in Couchbase. A module that throws loses
   * those of a stateful stretch, so that it leaves no half of a transfer behind.
   */
  end(threw: boolean): Promise<void> {
    const committed = this.perform(() => {
      if (threw && !this.parts.batch.runsScript && this.commits.stretch.stateful) this.commits.dropEffects();
      // The log lines are printed when the call ends, so one item's calls must end in their order.
      return this.commits.commit(!threw).then(() => this.parts.order?.previousEnded());
    });
    this.ended = true;
    return committed;
  }

  close(outcome: Outcome): void {
    this.turns.release();
    this.commits.becomeInactive();
    if (outcome.kind !== 'conflict') this.lines.printHeld();
  }

  /** Does an operation in program order. One that needs no wait is done before this returns. */
  private perform<T>(work: () => T | Promise<T>): Promise<T> {
    if (this.ended) return never();
    const result = this.commits.whenFree(work);
    return result instanceof Promise ? this.parts.pending.read(() => result) : Promise.resolve(result);
  }

  private storedIfAwaited(joined: Promise<void> | undefined): Promise<void> | undefined {
    if (!this.awaitsWrites) return joined;
    return this.commitAwaited(joined).then(ignore);
  }

  private commitAwaited(joined: Promise<void> | undefined): Promise<boolean> {
    return joined?.then(() => this.commits.commitAwaited()) ?? this.commits.commitAwaited();
  }

  private async lose(address: Address): Promise<Swapped> {
    return { done: false, current: await this.reads.read(address, 'toSwap') };
  }

  private setTimer(callback: string, reference: string, timer: Timer | undefined): Promise<void> {
    const { batch, run } = this.parts;
    return this.perform(() => {
      if (batch.ledger.rearm && this.isOwnTimer(callback, reference)) {
        this.rearmed = timer !== undefined;
        return batch.ledger.rearm(run.trigger, timer);
      }
      const pk = timerPk(callback, reference);
      return this.storedIfAwaited(this.writes.setTimer(this.scope.timerAddress(pk), pk, timer));
    });
  }

  private isOwnTimer(callback: string, reference: string): boolean {
    const { trigger } = this.parts.run;
    return trigger.kind === 'timer' && trigger.callback === callback && trigger.reference === reference;
  }
}
