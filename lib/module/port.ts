import type { AsyncOperations } from '../calls/operations.ts';
import type { Trigger } from '../calls/trigger.ts';

/** One call, as the module face needs it. The engine may be in another thread. */
export interface Port {
  readonly trigger: Trigger;
  readonly operations: AsyncOperations;
  readonly signal: AbortSignal;
}
