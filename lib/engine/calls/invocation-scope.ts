import { setImmediate } from 'node:timers/promises';
import { Requests } from '../../io/aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import { accumulate, type Metric } from '../../core/telemetry.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import type { Urls } from '../../io/http/urls.ts';
import { schemaOf, type Revision } from '../state/control.ts';
import type { Lease } from '../state/gate.ts';
import { rowAddress } from '../state/rows.ts';
import { StateTable } from '../state/state-table.ts';
import { addressOf, type Address } from '../../io/tables/address.ts';
import { Tables, type WriteLogger } from '../../io/tables/tables.ts';
import type { WakeupScheduler } from '../state/wakeup-scheduler.ts';
import type { Handlers } from './handlers.ts';
import type { EffectOrder } from './pending.ts';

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
  readonly policy?: CallPolicy;
}

/** The rules that differ between OnDeploy and every other handler. */
export interface CallPolicy {
  /** The time that a call may take. */
  readonly timeoutMs: number;
  /** A call starts only if more than this is left before Lambda's deadline. */
  readonly timeToStartMs: number;
  /** A request leaves only if this is left. */
  readonly timeToSendMs: number;
  readonly effectOrder: EffectOrder;
  /** How often a request that failed is sent again, if not as often as usual. */
  readonly requestRetries?: number;
  /** Makes the hook that each write must pass first. */
  readonly logWrite?: (scope: InvocationScope) => WriteLogger;
}

/** A call as its scope sees it. */
interface RunningCall {
  interrupt(error: unknown): void;
  /** Counts this much time toward the call's timeout. */
  charge(ms: number): void;
}

/**
 * The calls of one invocation during one epoch of the gate, and what they share. Once the scope has ended,
 * nothing that belongs to it can send a request, even if Lambda freezes it and thaws it in a later invocation.
 */
export class InvocationScope {
  readonly host: Host;
  readonly revision: Revision;
  readonly handlers: Handlers;
  readonly urls: Urls;
  readonly requests: Requests;
  readonly tables: Tables;
  readonly state: StateTable;
  readonly wakeups: WakeupScheduler;
  readonly policy: CallPolicy;
  /** The handlers' names, once they have loaded. */
  names?: ReadonlySet<string>;
  private readonly calls = new Set<RunningCall>();
  private readonly metrics = new Map<Metric, number>();
  private readonly stopTicking: () => void;
  private tickedAt: number;
  private turn?: Promise<void>;
  private unfenced?: StateTable;
  /** Why the scope ended, once it has. */
  private ended?: string;

  constructor(private readonly options: InvocationScopeOptions) {
    const { host, revision, policy = usualPolicy(revision) } = options;
    this.policy = policy;
    this.host = host;
    this.revision = revision;
    this.handlers = options.handlers;
    this.urls = options.urls;
    this.requests = new Requests(host, { fence: () => this.fence(), retries: policy.requestRetries });
    this.state = new StateTable(host, this.requests);
    this.tables = new Tables(host, this.requests, revision.spec.source.table, policy.logWrite?.(this));
    this.wakeups = options.wakeups(this.state);
    this.tickedAt = host.clock.monotonic();
    this.stopTicking = host.clock.every(TICK_MS, () => this.tick());
  }

  /** From now on the call's time is counted, and it is stopped with the scope. */
  track(call: RunningCall): void {
    this.calls.add(call);
  }

  /** Forgets a call that has ended. False if it has been forgotten before. */
  release(call: RunningCall): boolean {
    return this.calls.delete(call);
  }

  mayStart(): boolean | Promise<boolean> {
    return !this.ended && this.hasTime() && this.options.lease.mayStart();
  }

  /** Whether there is time to start another call. */
  hasTime(): boolean {
    return this.timeLeftMs() > this.policy.timeToStartMs;
  }

  reasonToStop(): Interrupted {
    return new Interrupted(
      this.ended ?? (this.hasTime() ? 'The gate closed.' : "Lambda's deadline is near."),
    );
  }

  address(table: string, id: string): Address {
    return addressOf(schemaOf(this.revision, table), id);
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

  /** The state table for bookkeeping, which is worth trying even after the gate has closed. */
  get unfencedState(): StateTable {
    this.unfenced ??= new StateTable(this.host, new Requests(this.host, { retries: 2 }));
    return this.unfenced;
  }

  /** Runs bookkeeping whose errors are ignored. */
  tidy(job: (state: StateTable) => Promise<unknown>): Promise<void> {
    return job(this.unfencedState).then(ignore, ignore);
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

  private timeLeftMs(): number {
    return this.options.invocation.deadline - this.host.clock.now();
  }

  /** Runs before each request. It rejects if the scope may send no more, and is undefined if there is no wait. */
  private fence(): Promise<void> | undefined {
    const { invocation, lease } = this.options;
    const late = invocation.signal.aborted || this.timeLeftMs() < this.policy.timeToSendMs;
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
    for (const call of this.calls) call.charge(elapsed);
  }
}

/** A call starts only if its whole timeout fits before Lambda's deadline. */
function usualPolicy({ spec }: Revision): CallPolicy {
  const { timeoutMs } = spec.settings;
  return {
    timeoutMs,
    timeToStartMs: timeoutMs + 2 * RESERVE_MS,
    timeToSendMs: RESERVE_MS,
    effectOrder: 'program',
  };
}
