import type { CallTimers } from '../../bindings/timers.ts';
import type { Operations } from '../../../engine/calls/operations.ts';
import type { Trigger } from '../../../core/trigger.ts';
import type { Revision } from '../../../engine/state/control.ts';

/** The call that the thread is running. */
export interface Running {
  readonly trigger: Trigger;
  readonly operations: Operations;
  readonly timers: CallTimers;
}

/** What a script's globals need of their thread. */
export interface RealmView {
  readonly revision: Revision;
  /** The call under way. Reading this throws if there is none, as at the script's top level. */
  readonly running: Running;
  /** The operations of the call under way, if there is one. */
  readonly operations: Operations | undefined;
  /** The script's top-level functions, by name. */
  readonly functions: ReadonlyMap<string, unknown>;
  /** Whether the word `xattrs` appears anywhere in the script. */
  readonly mentionsXattrs: boolean;
  now(): number;
}
