import type { AsyncOperations } from '../../engine/calls/operations.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';

/** One call, as the module face needs it. The engine may be in another thread. */
export interface CallHandle {
  readonly trigger: Trigger;
  readonly operations: AsyncOperations;
  readonly signal: AbortSignal;
  /** The handler has returned, or thrown. */
  finish(thrown: SerializedError | undefined): void;
}
