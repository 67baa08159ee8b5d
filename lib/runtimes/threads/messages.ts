import type { SerializedError } from '../../core/serialized-error.ts';
import type { LoadResult } from '../../engine/calls/handlers.ts';
import type { OperationMessage } from '../../engine/calls/operations.ts';

// What any thread that holds a user's code tells the engine. A script's thread adds the reports of its rounds.
// A module's thread runs many calls at once, so it adds the call's id.

/** The thread's first message. */
export interface CodeLoaded {
  readonly kind: 'loaded';
  readonly result: LoadResult;
}

/** A handler asks for an operation. The answer is an `OperationResult`. */
export interface OperationAsked {
  readonly kind: 'operation';
  readonly operation: OperationMessage;
}

/** A handler has returned or thrown. */
export interface HandlerEnded {
  readonly kind: 'ended';
  readonly thrown: SerializedError | undefined;
}
