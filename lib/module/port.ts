import type { AsyncOperations } from '../calls/operations.ts';
import type { Thrown } from '../calls/thrown.ts';
import type { Trigger } from '../calls/trigger.ts';

/** One call, as the module face needs it. The engine may be in another thread. */
export interface Port {
  readonly trigger: Trigger;
  readonly operations: AsyncOperations;
  readonly signal: AbortSignal;
  /** The handler has returned, or thrown. */
  finish(thrown: Thrown | undefined): void;
}
