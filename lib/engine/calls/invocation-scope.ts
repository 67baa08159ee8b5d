import { setImmediate } from 'node:timers/promises';
import { Requests } from '../../io/aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import { accumulate, type Metric } from '../../core/telemetry.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import type { Urls } from '../../io/http/urls.ts';
import type { Revision } from '../state/control.ts';
import type { Lease } from '../state/gate.ts';
import { rowAddress } from '../state/rows.ts';
import { StateTable } from '../state/state-table.ts';
import type { Address } from '../../io/tables/address.ts';
import { Tables, type WriteLogger } from '../../io/tables/tables.ts';
import type { WakeupScheduler } from '../state/wakeup-scheduler.ts';
import { Call, type Outcome } from './call.ts';
import type { BatchHandle, Handlers } from './handlers.ts';
import type { LazyItem } from '../../core/items/lazy-item.ts';
import { timerPk } from '../state/timer-rows.ts';
import type { Trigger } from '../../core/trigger.ts';

/** How often the scope renews its lease and checks its calls for timeouts. */
const TICK_MS = 50;
/** The time before Lambda's deadline that is kept free for the invocation's response. */
const RESERVE_MS = 2 * SECOND;

export interface InvocationScopeOptions {
  readonly host: Host;
  readonly invocation: Invocation;
  readonly lease: Lease;
  readonly revision: Revision;
  readonly handlers: Handlers;
  readonly urls: Urls;
  readonly wakeups: (state: StateTable) => WakeupScheduler;
  /**
   * Set only for OnDeploy. Its writes go into the undo log, and its requests are retried without limit, because
   * nothing would deliver it again.
   */
  readonly deploy?: { readonly logWrite: (scope: InvocationScope) => WriteLogger };
}

/**
 * The calls of one invocation during one epoch of the gate, and what they share. Once the scope has ended,
 * nothing that belongs to it can send a request, even if Lambda freezes it and thaws it in a later invocation.
 */
export class InvocationScope implements BatchHandle {
  readonly host: Host;
  readonly revision: Revision;
  readonly handlers: Handlers;
  readonly urls: Urls;
  readonly requests: Requests;
  readonly tables: Tables;
  readonly state: StateTable;
  readonly wakeups: WakeupScheduler;
  /** The handlers' names, once they have loaded. */
  names?: ReadonlySet<string>;
  private readonly calls = new Set<Call>();
  private readonly metrics = new Map<Metric, number>();
  private readonly stopTicking: () => void;
  private tickedAt: number;
  private turn?: Promise<void>;
  private unfenced?: StateTable;
  /** Why the scope ended, once it has. */
  private ended?: string;

  constructor(private readonly options: InvocationScopeOptions) {
    const { host, revision, deploy } = options;
    this.host = host;
    this.revision = revision;
    this.handlers = options.handlers;
    this.urls = options.urls;
    this.requests = new Requests(host, { fence: () => this.fence(), retries: deploy ? Infinity : undefined });
    this.state = new StateTable(host, this.requests);
    this.tables = new Tables(host, this.requests, revision.spec.source.table, deploy?.logWrite(this));
    this.wakeups = options.wakeups(this.state);
    this.tickedAt = host.clock.monotonic();
    this.stopTicking = host.clock.every(TICK_MS, () => this.tick());
  }

  call(trigger: Trigger): Promise<Outcome> {
    const allowed = this.mayStart();
    if (allowed === true) return this.start(trigger);
    // The permit is checked again after the wait, as the calls that waited before this one may have used it up.
    return Promise.resolve(allowed).then((yes) =>
      yes ? this.call(trigger) : { kind: 'interrupted', error: this.reasonToStop() },
    );
  }

  /** Forgets a call that has ended. False if it has been forgotten before. */
  release(call: Call): boolean {
    return this.calls.delete(call);
  }

  mayStart(): boolean | Promise<boolean> {
    return !this.ended && this.hasTime() && this.options.lease.mayStart();
  }

  /** A call starts only if its whole timeout fits before Lambda's deadline. */
  hasTime(): boolean {
    const { deploy, invocation } = this.options;
    if (deploy) return true;
    const latestEnd = this.host.clock.now() + this.revision.spec.settings.timeoutMs;
    return latestEnd + 2 * RESERVE_MS < invocation.deadline;
  }

  reasonToStop(): Interrupted {
    return new Interrupted(
      this.ended ?? (this.hasTime() ? 'The gate closed.' : "Lambda's deadline is near."),
    );
  }

  peekItem(cacheKey: string): LazyItem | undefined {
    return this.tables.peek(cacheKey);
  }

  peekTimer(callback: string, reference: string): boolean | undefined {
    const row = this.tables.peek(this.timerAddress(timerPk(callback, reference)).cacheKey);
    return row && row.item !== undefined;
  }

  timerAddress(pk: string): Address {
    return rowAddress(this.state.schema, { pk });
  }

  /** Collects a metric, which is reported when the scope ends. */
  record(metric: Metric, value = 1): void {
    accumulate(this.metrics, metric, value);
  }

  /** Resolves in the next turn of the event loop. All who wait for that turn share one promise. */
  nextTurn(): Promise<void> {
    this.turn ??= setImmediate().then(() => {
      this.turn = undefined;
    });
    return this.turn;
  }

  /** Runs bookkeeping that is worth trying even after the gate has closed. Its errors are ignored. */
  tidy(job: (state: StateTable) => Promise<unknown>): Promise<void> {
    this.unfenced ??= new StateTable(this.host, new Requests(this.host, { retries: 2 }));
    return job(this.unfenced).then(ignore, ignore);
  }

  /** Stops the calls that are left. */
  private interrupt(reason: string): void {
    this.ended ??= reason;
    if (this.calls.size === 0) return;
    const error = this.reasonToStop();
    for (const call of this.calls) call.interrupt(error);
  }

  end(): void {
    this.interrupt('The invocation has ended.');
    this.stopTicking();
    for (const [metric, value] of this.metrics) this.host.telemetry.metric(metric, value);
  }

  private start(trigger: Trigger): Promise<Outcome> {
    return new Promise((resolve) => {
      const call = new Call(this, trigger, resolve);
      this.calls.add(call);
      this.handlers.run(call);
    });
  }

  /** Runs before each request. It rejects if the scope may send no more, and is undefined if there is no wait. */
  private fence(): Promise<void> | undefined {
    const { invocation, lease, deploy } = this.options;
    const late =
      invocation.signal.aborted || (!deploy && this.host.clock.now() > invocation.deadline - RESERVE_MS);
    if (late) this.interrupt("Lambda's deadline is near.");
    const allowed = !this.ended && lease.mayContinue();
    if (allowed === true) return undefined;
    return Promise.resolve(allowed).then((yes) => {
      if (!yes) this.interrupt('The gate closed.');
      if (this.ended) throw this.reasonToStop();
    });
  }

  private tick(): void {
    this.options.lease.renewIfDue();
    this.fence()?.catch(ignore);
    // A late tick means that one call of a module kept the thread busy. The other calls could not run meanwhile,
    // so a tick never charges much more than its usual length.
    const now = this.host.clock.monotonic();
    const elapsed = Math.min(now - this.tickedAt, 2 * TICK_MS);
    this.tickedAt = now;
    if (!this.options.deploy)
      for (const call of this.calls) call.charge(elapsed, this.revision.spec.settings.timeoutMs);
  }
}
