import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import type { Host } from '../../io/aws/host.ts';
import { Requests } from '../../io/aws/requests.ts';
import { readControl, type Control } from './control.ts';
import { StateTable } from './state-table.ts';

/*
 * No handler may run while OnDeploy does, but nothing in AWS stops a running Lambda promptly. So the workers
 * stop themselves. A worker that reads the control row and finds the gate open holds a permit: a short lease,
 * counted from the moment at which it sent the read. It renews the permit by reading the row again.
 *
 *   read sent      PERMIT           + GRACE              + REQUEST_TIMEOUT
 *       |-------------|-----------------|-----------------------|
 *        calls start   calls may finish  requests may still land   OnDeploy may begin
 *
 * An operation therefore need not know which workers exist. It shuts the gate in the row, and waits until the
 * last permit that anyone could hold has run out. That wait is the drain.
 */
export const PERMIT_MS = 2 * SECOND;
export const GRACE_MS = SECOND;
const DRAIN_MARGIN_MS = SECOND;
export const DRAIN_SECONDS = (PERMIT_MS + GRACE_MS + REQUEST_TIMEOUT_MS + DRAIN_MARGIN_MS) / SECOND;

export interface ControlSnapshot {
  readonly control: Control;
  /** When the read was sent. The row may have changed at any moment since. */
  readonly at: number;
}

/** Says whether a control row lets some piece of work run. */
export type Admits = (control: Control) => boolean;

/** One process's view of the control row. */
export class Gate {
  private latest?: ControlSnapshot;
  private readonly state: StateTable;

  constructor(private readonly host: Host) {
    this.state = new StateTable(host, new Requests(host, { retries: 3 }));
  }

  /**
   * Reuses the latest snapshot if it admits the work and is younger than a permit, so that a warm batch costs
   * no request. A snapshot that refuses the work is never reused, as the gate may have opened since.
   */
  async consult(admits: Admits): Promise<ControlSnapshot> {
    const { latest } = this;
    const reusable = latest && this.host.clock.now() - latest.at < PERMIT_MS && admits(latest.control);
    return reusable ? latest : this.read();
  }

  async read(): Promise<ControlSnapshot> {
    const at = this.host.clock.now();
    const snapshot = { control: await readControl(this.state), at };
    // Reads may overlap, and their answers may arrive in any order.
    if (!this.latest || at >= this.latest.at) this.latest = snapshot;
    return snapshot;
  }
}

/** A right to work that runs out unless it is renewed. An answer is a promise only if it needs a renewal first. */
export interface Lease {
  /** Whether a new call may start. */
  mayStart(): boolean | Promise<boolean>;
  /** Whether calls that have started may still send requests. */
  mayContinue(): boolean | Promise<boolean>;
  /** Called several times a second while there is work. */
  renewIfDue(): void;
}

/** The gate's lease. It can be renewed for as long as the control row stays in one epoch and admits the work. */
export class Permit implements Lease {
  private readonly epoch: number;
  private confirmedAt: number;
  /** A renewal has found the gate shut. Calls that have started keep the time that they had left. */
  private revoked = false;
  private renewal?: Promise<void>;

  constructor(
    private readonly host: Host,
    private readonly gate: Gate,
    granted: ControlSnapshot,
    private readonly admits: Admits,
  ) {
    this.epoch = granted.control.epoch;
    this.confirmedAt = granted.at;
  }

  mayStart(): boolean | Promise<boolean> {
    return !this.revoked && this.isYoungerThan(PERMIT_MS);
  }

  mayContinue(): boolean | Promise<boolean> {
    return this.isYoungerThan(PERMIT_MS + GRACE_MS);
  }

  renewIfDue(): void {
    if (!this.revoked && this.age() > PERMIT_MS / 2) void this.renew();
  }

  private isYoungerThan(limitMs: number): boolean | Promise<boolean> {
    if (this.age() < limitMs) return true;
    if (this.revoked) return false;
    // A handler that hogs the processor lets the permit lapse, though the gate may have stayed open throughout.
    return this.renew().then(() => this.age() < limitMs);
  }

  /** All callers share one renewal. If it fails, the permit just goes on ageing. */
  private renew(): Promise<void> {
    this.renewal ??= this.confirm()
      .catch(ignore)
      .finally(() => {
        this.renewal = undefined;
      });
    return this.renewal;
  }

  private async confirm(): Promise<void> {
    this.apply(await this.gate.read());
    // The answer may have been held up for so long that it is already too old to count.
    if (!this.revoked && this.age() >= PERMIT_MS) this.apply(await this.gate.read());
  }

  private apply({ control, at }: ControlSnapshot): void {
    if (control.epoch === this.epoch && this.admits(control)) this.confirmedAt = at;
    else this.revoked = true;
  }

  private age(): number {
    return this.host.clock.now() - this.confirmedAt;
  }
}
