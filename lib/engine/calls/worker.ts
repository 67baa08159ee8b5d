import type { Code, Handlers } from './handlers.ts';
import { Shift, type ShiftOptions } from './invocation-scope.ts';
import { ignore } from '../../core/deferred.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import { Urls } from '../../io/http/urls.ts';
import { isOpen, type Control, type OpenControl, type Revision } from '../state/control.ts';
import { Gate, Permit, type Reading } from '../state/gate.ts';
import { Alarms, type AlarmMemory, type NearTimers } from '../state/wakeup-scheduler.ts';

interface Loaded {
  readonly key: string;
  readonly handlers: Handlers;
  readonly urls: Urls;
}

export interface Admission {
  readonly reading: Reading;
  /** Absent if the gate is shut to this worker. */
  readonly open?: (invocation: Invocation, near?: NearTimers) => Shift;
}

/** What one Lambda process that runs handlers keeps between invocations. */
export class Worker {
  readonly memory: AlarmMemory = { schedules: new Map() };
  private readonly gate: Gate;
  private loaded?: Loaded;

  constructor(
    readonly host: Host,
    readonly code: Code,
  ) {
    this.gate = new Gate(host);
  }

  /** Asks the gate. It admits this worker if the function runs this very code and `also` holds. */
  async admit(also: (control: Control) => boolean = () => true): Promise<Admission> {
    const admits = (control: Control): boolean =>
      isOpen(control) && control.revision.spec.code === this.code.id && also(control);
    const reading = await this.gate.consult(admits);
    if (!admits(reading.control)) return { reading };
    const { revision, wiring } = reading.control as OpenControl;
    return {
      reading,
      open: (invocation, near) =>
        this.shift({
          invocation,
          revision,
          licence: new Permit(this.host, this.gate, reading, admits),
          alarms: (state) => new Alarms(this.host.clock, state, wiring, this.memory, near),
        }),
    };
  }

  shift(options: Omit<ShiftOptions, 'host' | 'handlers' | 'urls'>): Shift {
    const { handlers, urls } = this.load(options.revision);
    return new Shift({ ...options, host: this.host, handlers, urls });
  }

  async close(): Promise<void> {
    await this.loaded?.handlers.close();
  }

  private load(revision: Revision): Loaded {
    const key = `${revision.id} ${revision.describedAt}`;
    if (this.loaded?.key === key) return this.loaded;
    this.close().catch(ignore);
    return (this.loaded = {
      key,
      handlers: this.code.handlers(revision),
      urls: new Urls(revision.spec, this.host.clock),
    });
  }
}
