/** A mistake of the user's, told in full by its message: the CLI prints it without a stack trace. */
export class UserError extends Error {
  override name = 'UserError';
}

/** Marks a `TableError` that a caller treats apart from the rest. `NOT_A_NUMBER`: a counter met another value. */
export type TableErrorCode = 'NOT_A_NUMBER';

/** A table operation that a handler got wrong. It is thrown at the call, where a `catch` can see it. */
export class TableError extends Error {
  override name = 'TableError';
  declare readonly code?: TableErrorCode;

  constructor(message?: string, options?: ErrorOptions & { readonly code?: TableErrorCode }) {
    super(message, options);
    if (options?.code) this.code = options.code;
  }
}

/** An HTTP request that was refused or got no answer. A handler can catch it. */
export class HttpError extends Error {
  override name = 'HttpError';
}

/**
 * Work stopped for a reason that is not the handler's: a closed gate, a deadline, or AWS failing.
 * The work is delivered again, and no handler ever sees this error.
 */
export class Interrupted extends Error {
  override name = 'Interrupted';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
