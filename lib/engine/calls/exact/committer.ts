import { deferred } from '../../../core/deferred.ts';
import { TableError } from '../../../core/errors.ts';
import type { ItemWrite } from '../../../io/tables/transactions.ts';
import type { InvocationScope } from '../invocation-scope.ts';
import type { JournalChunk } from './journal.ts';
import type { CallProgress, Ledger } from './ledger.ts';
import type { RerunLimit } from './rerun-limit.ts';
import type { Stretch } from './stretch.ts';
import type { Workspace } from './workspace.ts';
import { WriteSet } from './write-set.ts';

/** A commit waits for more calls to join it until none has come for this long. */
const QUIET_MS = 25;
const MAX_GATHER_MS = 250;
/** The wait after a conflict doubles only so often. Longer waits would not make a busy item any quieter. */
const MAX_BACK_OFF_STEP = 3;

interface Waiting extends CallProgress {
  readonly stretch: Stretch;
}

/** The first stretches in line, as one transaction. */
interface Group {
  readonly members: Waiting[];
  readonly writes: ItemWrite[];
}

/**
 * Stores the batch's stretches in the order in which they were validated, as many to a transaction as fit, and one
 * transaction at a time. If a condition fails, it discards the stretches that relied on that item, and those that
 * relied on them. The others keep their place.
 */
export class Committer {
  private line: Waiting[] = [];
  private draining = false;
  /** Halved while looking for the stretch that DynamoDB finds invalid. */
  private maxMembers = Infinity;
  /** Set once a transaction's outcome is unknown. Nothing can safely be built on the workspace after that. */
  private broken?: { readonly error: unknown };
  /** How many calls are running, and so may join the next commit soon. */
  private active = 0;
  private idle = deferred();

  constructor(
    private readonly scope: InvocationScope,
    private readonly workspace: Workspace,
    private readonly ledger: Ledger,
    private readonly reruns: RerunLimit,
  ) {}

  /** Takes a stretch that the workspace has just found valid. `chunk` is absent if the stretch completes its call. */
  add(stretch: Stretch, chunk: JournalChunk | undefined): void {
    if (this.broken) return stretch.fail(this.broken.error);
    this.workspace.apply(stretch);
    this.line.push({ stretch, trigger: stretch.trigger, chunk });
    if (!this.draining) void this.drain();
  }

  /** A call reports 1 when it starts or goes on, and -1 when it ends or begins a long wait. */
  countActive(change: 1 | -1): void {
    this.active += change;
    if (this.active === 0) this.idle.resolve();
  }

  private async drain(): Promise<void> {
    this.draining = true;
    try {
      while (this.line.length > 0) {
        await this.gather();
        await this.commitNextGroup();
      }
    } catch (error) {
      this.broken = { error };
      for (const { stretch } of this.take(() => true)) stretch.fail(error);
    }
    this.draining = false;
  }

  /** Waits for the calls that are still running, unless the transaction is full or a handler is waiting for it. */
  private async gather(): Promise<void> {
    const { clock } = this.scope.host;
    const until = clock.monotonic() + MAX_GATHER_MS;
    await this.scope.nextTurn();
    while (this.active > 0 && clock.monotonic() < until) {
      const { length } = this.line;
      if (this.line.some(({ chunk }) => chunk) || this.nextGroup().members.length < length) return;
      this.idle = deferred();
      await Promise.race([this.idle.promise, clock.sleep(QUIET_MS)]);
      await this.scope.nextTurn();
      if (this.line.length === length) return;
    }
  }

  private nextGroup(): Group {
    const members: Waiting[] = [];
    const writes = new WriteSet();
    for (const waiting of this.line) {
      const own = Array.from(waiting.stretch.writes.values());
      const ledgerActions = this.ledger.actionPerCall ? members.length + 1 : 1;
      const fits = writes.hasRoomFor(own, ledgerActions) && own.every((write) => writes.canCheck(write));
      if (members.length >= this.maxMembers || (!fits && members.length > 0)) break;
      members.push(waiting);
      for (const write of own) writes.add(write);
    }
    return { members, writes: Array.from(writes.values()) };
  }

  private async commitNextGroup(): Promise<void> {
    const group = this.nextGroup();
    try {
      await this.commit(group);
    } catch (error) {
      if (!(error instanceof TableError)) throw error;
      this.isolate(group, error);
    }
  }

  private async commit({ members, writes }: Group): Promise<void> {
    const { tables, wakeups } = this.scope;
    // The schedules come first, so that no crash can leave a timer that nothing will wake up for.
    const schedules = members.flatMap(({ stretch }) =>
      stretch.timers.flatMap(({ due }) => wakeups.schedule(due) ?? []),
    );
    await Promise.all(schedules);
    const entry = await this.ledger.prepare(members);
    const cancelled = await tables.transactions.commit(writes, entry.actions);
    if (cancelled?.actions.length) return entry.refused(cancelled.actions);
    if (cancelled) return this.discardReadersOf(cancelled.writes);
    entry.stored();
    this.reruns.onCommit();
    this.maxMembers *= 2;
    const stored = new Set(members);
    for (const { stretch } of this.take((waiting) => stored.has(waiting))) stretch.end();
  }

  private async discardReadersOf(changed: readonly ItemWrite[]): Promise<void> {
    const { requests, tables } = this.scope;
    this.scope.record('Conflicts');
    await requests.backOff(Math.min(this.reruns.conflicts, MAX_BACK_OFF_STEP));
    const cacheKeys = changed.map(({ address }) => address.cacheKey);
    for (const cacheKey of cacheKeys) tables.forget(cacheKey);
    const count = this.discard(({ writes }) => cacheKeys.some((cacheKey) => writes.get(cacheKey)?.expected));
    this.reruns.onConflict(count);
  }

  /** DynamoDB refuses a whole transaction for one invalid write, so the group is halved until that write is alone. */
  private isolate({ members }: Group, error: TableError): void {
    this.maxMembers = members.length > 1 ? Math.ceil(members.length / 2) : Infinity;
    if (members.length > 1) return;
    for (const { stretch } of this.take((waiting) => members.includes(waiting))) stretch.fail(error);
    this.discard(() => false);
  }

  /** Discards the stretches that `isWrong` picks, and all that depend on a discarded one. Returns how many. */
  private discard(isWrong: (stretch: Stretch) => boolean): number {
    // A stretch depends only on earlier ones, so one pass in order finds them all.
    for (const { stretch } of this.line) {
      if (isWrong(stretch) || stretch.hasLostDependency()) stretch.end({ kind: 'conflict', outside: true });
    }
    return this.take(({ stretch }) => stretch.conflict !== undefined).length;
  }

  /** Takes stretches out of the line, and their writes out of the workspace. */
  private take(isTaken: (waiting: Waiting) => boolean): Waiting[] {
    const taken = this.line.filter(isTaken);
    this.line = this.line.filter((waiting) => !isTaken(waiting));
    this.workspace.reset(this.line.map(({ stretch }) => stretch));
    return taken;
  }
}
