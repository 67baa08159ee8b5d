import type { Revision } from '../state/control.ts';
import type { Call } from './call.ts';
import type { SerializedError } from '../../core/serialized-error.ts';

/** The user's code, as the engine sees it. Scripts and modules each have one implementation. */
export interface Handlers {
  /** Loads the code if need be. It gives the error if the code cannot load, else the names of its handlers. */
  load(): Promise<SerializedError | ReadonlySet<string>>;
  /** Runs the handler for `call.trigger`, and then calls `call.finish`. */
  run(call: Call): void;
  close(): Promise<void>;
}

/** What a worker carries. */
export interface Code {
  /** Compared with the `code` of the revision's spec. */
  readonly id: string;
  handlers(revision: Revision): Handlers;
}
