import type { Code, Handlers } from './handlers.ts';
import { InvocationScope, type InvocationScopeOptions } from './invocation-scope.ts';
import { ignore } from '../../core/deferred.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import { Urls } from '../../io/http/urls.ts';
import { isOpen, type Control, type OpenControl, type Revision } from '../state/control.ts';
import { Gate, Permit, type ControlSnapshot } from '../state/gate.ts';
import { WakeupScheduler, type KnownSchedules, type NearTimers } from '../state/wakeup-scheduler.ts';

interface Loaded {
  readonly key: string;
  readonly handlers: Handlers;
  readonly urls: Urls;
}

export interface Admission {
  readonly snapshot: ControlSnapshot;
  /** Absent if the gate is shut to this worker. */
  readonly open?: (invocation: Invocation, near?: NearTimers) => InvocationScope;
}

/** What one Lambda process that runs handlers keeps between invocations. */
export class Worker {
  readonly memory: KnownSchedules = { schedules: new Map() };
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
    const snapshot = await this.gate.consult(admits);
    if (!admits(snapshot.control)) return { snapshot };
    const { revision, wiring } = snapshot.control as OpenControl;
    return {
      snapshot,
      open: (invocation, near) =>
        this.openScope({
          invocation,
          revision,
          lease: new Permit(this.host, this.gate, snapshot, admits),
          wakeups: (state) => new WakeupScheduler(this.host.clock, state, wiring, this.memory, near),
        }),
    };
  }

  openScope(options: Omit<InvocationScopeOptions, 'host' | 'handlers' | 'urls'>): InvocationScope {
    const { handlers, urls } = this.load(options.revision);
    return new InvocationScope({ ...options, host: this.host, handlers, urls });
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
