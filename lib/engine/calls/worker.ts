import type { Code, Handlers } from './handlers.ts';
import { InvocationScope, type InvocationScopeOptions } from './invocation-scope.ts';
import { ignore } from '../../core/deferred.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import { Urls } from '../../io/http/urls.ts';
import { isOpen, type Control, type OpenControl, type Revision } from '../state/control.ts';
import { Gate, Permit, type Admits, type ControlSnapshot } from '../state/gate.ts';
import { WakeupScheduler, type AdoptTimer, type KnownSchedules } from '../state/wakeup-scheduler.ts';

/** The gate's answer to a worker. */
export interface Admission {
  readonly snapshot: ControlSnapshot;
  /** Opens a scope whose calls run under a permit. It is absent if the gate is shut to this worker. */
  readonly openScope?: (invocation: Invocation, adoptTimer?: AdoptTimer) => InvocationScope;
}

interface LoadedRevision {
  readonly key: string;
  readonly handlers: Handlers;
  readonly urls: Urls;
}

/** A Lambda process that runs handlers, and what it keeps between invocations. */
export class Worker {
  readonly knownSchedules: KnownSchedules = new Map();
  private readonly gate: Gate;
  private loaded?: LoadedRevision;

  constructor(
    readonly host: Host,
    readonly code: Code,
  ) {
    this.gate = new Gate(host);
  }

  /** The gate admits this worker if it is open, the revision's code is this worker's, and `condition` holds. */
  async admit(condition: Admits = () => true): Promise<Admission> {
    const admits = (control: Control): control is OpenControl =>
      isOpen(control) && control.revision.spec.code === this.code.id && condition(control);
    const snapshot = await this.gate.consult(admits);
    if (!admits(snapshot.control)) return { snapshot };
    const { revision, wiring } = snapshot.control;
    return {
      snapshot,
      openScope: (invocation, adoptTimer) =>
        this.openScope({
          invocation,
          revision,
          lease: new Permit(this.host, this.gate, snapshot, admits),
          wakeups: (state) =>
            new WakeupScheduler(this.host.clock, state, wiring, this.knownSchedules, adoptTimer),
        }),
    };
  }

  /** Opens a scope without asking the gate. OnDeploy does that, as it runs while the gate is shut. */
  openScope(options: Omit<InvocationScopeOptions, 'host' | 'handlers' | 'urls'>): InvocationScope {
    const { handlers, urls } = this.load(options.revision);
    return new InvocationScope({ ...options, host: this.host, handlers, urls });
  }

  async close(): Promise<void> {
    await this.loaded?.handlers.close();
  }

  /** Reuses the loaded handlers until the revision changes, or its tables are described anew. */
  private load(revision: Revision): LoadedRevision {
    const key = `${revision.id} ${revision.describedAt}`;
    if (this.loaded?.key === key) return this.loaded;
    this.close().catch(ignore);
    this.loaded = {
      key,
      handlers: this.code.handlers(revision),
      urls: new Urls(revision.spec, this.host.clock),
    };
    return this.loaded;
  }
}
