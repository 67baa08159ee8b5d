import type { TimerArguments } from '../../bindings/timers.ts';
import type { Operations } from '../../../engine/calls/operations.ts';
import type { Trigger } from '../../../core/trigger.ts';
import type { Revision } from '../../../engine/state/control.ts';

export interface Running {
  readonly trigger: Trigger;
  readonly operations: Operations;
  readonly timers: TimerArguments;
}

/** What a script's globals need of their thread. */
export interface RealmView {
  readonly revision: Revision;
  /** The call under way. It throws if there is none. */
  readonly running: Running;
  readonly operations: Operations | undefined;
  /** The script's top-level functions, by name. */
  readonly functions: ReadonlyMap<string, unknown>;
  readonly mentionsXattrs: boolean;
  now(): number;
}
