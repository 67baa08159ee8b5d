import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import { Requests } from '../../io/aws/requests.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import type { Host } from '../../io/aws/host.ts';
import { readControl, type Control } from './control.ts';
import { StateTable } from './state-table.ts';

/*
 * read sent      PERMIT           + GRACE              + REQUEST_TIMEOUT
 *     |-------------|-----------------|-----------------------|
 *      calls start   calls may finish  requests may still land   OnDeploy may begin
 */
export const PERMIT_MS = 2 * SECOND;
export const GRACE_MS = SECOND;
export const DRAIN_SECONDS = (PERMIT_MS + GRACE_MS + REQUEST_TIMEOUT_MS) / SECOND + 1;

export interface ControlSnapshot {
  readonly control: Control;
  /** When the read was sent. The row may have changed at any moment since. */
  readonly at: number;
}

/** One process's view of the control row. */
export class Gate {
  private latest?: ControlSnapshot;
  private readonly state: StateTable;

  constructor(private readonly host: Host) {
    this.state = new StateTable(host, new Requests(host, { retries: 3 }));
  }

  /** A yes is remembered for the life of a permit, so a warm batch pays no request. A no is never remembered. */
  async consult(admits: (control: Control) => boolean): Promise<ControlSnapshot> {
    const { latest } = this;
    return latest && this.host.clock.now() - latest.at < PERMIT_MS && admits(latest.control)
      ? latest
      : this.read();
  }

  async read(): Promise<ControlSnapshot> {
    const at = this.host.clock.now();
    const snapshot = { control: await readControl(this.state), at };
    if (at >= (this.latest?.at ?? 0)) this.latest = snapshot;
    return snapshot;
  }
}

/** Says for how long work may go on. */
export interface Lease {
  /** Whether a call may start. A promise means that it must be asked first. */
  mayStart(): boolean | Promise<boolean>;
  /** Whether calls that have started may still send requests. */
  mayContinue(): boolean | Promise<boolean>;
  /** Called several times a second while there is work. */
  renewIfDue(): void;
}

/** Leave to work under one opening of the gate, renewed while the work lasts. */
export class Permit implements Lease {
  private confirmedAt: number;
  private revoked = false;
  private renewal?: Promise<void>;

  constructor(
    private readonly host: Host,
    private readonly gate: Gate,
    private readonly first: ControlSnapshot,
    private readonly admits: (control: Control) => boolean,
  ) {
    this.confirmedAt = first.at;
  }

  mayStart(): boolean | Promise<boolean> {
    return !this.revoked && this.within(PERMIT_MS);
  }

  mayContinue(): boolean | Promise<boolean> {
    return this.within(PERMIT_MS + GRACE_MS);
  }

  renewIfDue(): void {
    if (!this.revoked && this.age() > PERMIT_MS / 2) void this.renew();
  }

  /** A handler that hogs the processor lets the permit lapse, though the gate may have stayed open throughout. */
  private within(limit: number): boolean | Promise<boolean> {
    if (this.age() < limit) return true;
    return !this.revoked && this.renew().then(() => this.age() < limit);
  }

  private renew(): Promise<void> {
    const confirm = ({ control, at }: ControlSnapshot): void => {
      if (control.epoch === this.first.control.epoch && this.admits(control)) this.confirmedAt = at;
      else this.revoked = true;
    };
    // The read may itself have been held up until it is too old to count.
    const attempt = async (): Promise<void> => confirm(await this.gate.read());
    this.renewal ??= attempt()
      .then(() => (!this.revoked && this.age() >= PERMIT_MS ? attempt() : undefined))
      .catch(ignore)
      .finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private age(): number {
    return this.host.clock.now() - this.confirmedAt;
  }
}
