import { setImmediate } from 'node:timers/promises';
import { Requests } from '../../io/aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import type { Host, Invocation, Metric } from '../../io/aws/host.ts';
import type { Urls } from '../../io/http/urls.ts';
import type { Revision } from '../state/control.ts';
import type { Licence } from '../state/gate.ts';
import { rowAddress } from '../state/rows.ts';
import { StateTable } from '../state/state-table.ts';
import type { Address } from '../../io/tables/address.ts';
import { Tables, type Journal } from '../../io/tables/tables.ts';
import type { Alarms } from '../state/wakeup-scheduler.ts';
import { Call, type Outcome } from './call.ts';
import type { Handlers } from './handlers.ts';
import type { Trigger } from '../../core/trigger.ts';

const TICK_MS = 50;
/** Kept free before Lambda's deadline, to answer in. */
const RESERVE_MS = 2 * SECOND;

export interface ShiftOptions {
  readonly host: Host;
  readonly invocation: Invocation;
  readonly licence: Licence;
  readonly revision: Revision;
  readonly handlers: Handlers;
  readonly urls: Urls;
  readonly alarms: (state: StateTable) => Alarms;
  /** OnDeploy's differences: it logs its writes, and outwaits AWS since nothing delivers it again. */
  readonly deploy?: { readonly journal: (shift: Shift) => Journal };
}

/**
 * The calls of one invocation under one opening of the gate, and what they share. Once it ends, nothing that
 * belongs to it can send a request, even if Lambda thaws it during a later invocation.
 */
export class Shift {
  readonly host: Host;
  readonly revision: Revision;
  readonly handlers: Handlers;
  readonly urls: Urls;
  readonly requests: Requests;
  readonly tables: Tables;
  readonly state: StateTable;
  readonly alarms: Alarms;
  /** The handlers' names, once they have loaded. */
  names?: ReadonlySet<string>;
  private readonly calls = new Set<Call>();
  private readonly counts = new Map<Metric, number>();
  private readonly ticker = setInterval(() => this.tick(), TICK_MS);
  private tickedAt = performance.now();
  private turn?: Promise<void>;
  private unfenced?: StateTable;
  /** Why it ended, once it has. */
  private ended?: string;

  constructor(private readonly options: ShiftOptions) {
    const { host, revision, deploy } = options;
    ({ host: this.host, revision: this.revision, handlers: this.handlers, urls: this.urls } = options);
    this.requests = new Requests(host.aws, () => this.fence(), deploy && Infinity);
    this.state = new StateTable(host, this.requests);
    this.tables = new Tables(host, this.requests, revision.spec.source.table, deploy?.journal(this));
    this.alarms = options.alarms(this.state);
  }

  call(trigger: Trigger): Promise<Outcome> {
    const allowed = this.mayStart();
    if (allowed === true) return this.start(trigger);
    // It asks again, as the calls that waited before this one may have used up the new permit.
    return Promise.resolve(allowed).then((yes) =>
      yes ? this.call(trigger) : { kind: 'interrupted', error: this.reasonToStop() },
    );
  }

  /** Forgets a call that has ended. False if it has been forgotten before. */
  release(call: Call): boolean {
    return this.calls.delete(call);
  }

  mayStart(): boolean | Promise<boolean> {
    return !this.ended && this.hasTime() && this.options.licence.mayStart();
  }

  /** A call starts only if its whole timeout fits before Lambda's deadline. */
  hasTime(): boolean {
    const { deploy, invocation } = this.options;
    return (
      deploy !== undefined ||
      this.host.clock.now() + this.revision.spec.settings.timeoutMs + 2 * RESERVE_MS < invocation.deadline
    );
  }

  reasonToStop(): Interrupted {
    return new Interrupted(
      this.ended ?? (this.hasTime() ? 'The gate closed.' : "Lambda's deadline is near."),
    );
  }

  timerAddress(pk: string): Address {
    return rowAddress(this.state.schema, { pk });
  }

  count(metric: Metric): void {
    this.counts.set(metric, (this.counts.get(metric) ?? 0) + 1);
  }

  /** Reports the greatest of the values given. */
  observe(metric: Metric, value: number): void {
    this.counts.set(metric, Math.max(this.counts.get(metric) ?? 0, value));
  }

  /** The next turn of the event loop. */
  nextTurn(): Promise<void> {
    return (this.turn ??= setImmediate().then(() => (this.turn = undefined)));
  }

  /** Bookkeeping that must be tried even once the gate has closed. Nothing is lost if it fails. */
  tidy(job: (state: StateTable) => Promise<unknown>): Promise<void> {
    this.unfenced ??= new StateTable(this.host, new Requests(this.host.aws, undefined, 2));
    return job(this.unfenced).then(ignore, ignore);
  }

  /** Stops the calls that are left. */
  private interrupt(reason: string): void {
    this.ended ??= reason;
    if (this.calls.size === 0) return;
    const error = this.reasonToStop();
    for (const call of this.calls) call.stop({ kind: 'interrupted', error });
  }

  end(): void {
    this.interrupt('The invocation has ended.');
    clearInterval(this.ticker);
    for (const [metric, count] of this.counts) this.host.telemetry.metric(metric, count);
  }

  private start(trigger: Trigger): Promise<Outcome> {
    return new Promise((resolve) => {
      const call = new Call(this, trigger, resolve);
      this.calls.add(call);
      this.handlers.run(call);
    });
  }

  private fence(): Promise<void> | undefined {
    const { invocation, licence, deploy } = this.options;
    const late =
      invocation.signal.aborted || (!deploy && this.host.clock.now() > invocation.deadline - RESERVE_MS);
    if (late) this.interrupt("Lambda's deadline is near.");
    const allowed = !this.ended && licence.mayContinue();
    if (allowed === true) return undefined;
    return Promise.resolve(allowed).then((yes) => {
      if (!yes) this.interrupt('The gate closed.');
      if (this.ended) throw this.reasonToStop();
    });
  }

  private tick(): void {
    this.options.licence.tend();
    this.fence()?.catch(ignore);
    // While one module call hogs the processor, the others are not taking their time.
    const now = performance.now();
    const elapsed = Math.min(now - this.tickedAt, 2 * TICK_MS);
    this.tickedAt = now;
    if (!this.options.deploy)
      for (const call of this.calls) call.charge(elapsed, this.revision.spec.settings.timeoutMs);
  }
}
