import { HttpError, TableError } from '../../core/errors.ts';

/**
 * The engine makes its errors far from the handler that asked, so their stacks say nothing useful. This makes
 * such an error anew, with the stack of whoever calls it. It cannot change the error in place, because calls
 * whose operations went in one request share that request's error.
 */
export function atCaller(error: unknown): unknown {
  if (error instanceof TableError) return new TableError(error.message, { cause: error.cause });
  if (error instanceof HttpError) return new HttpError(error.message, { cause: error.cause });
  return error;
}

/** Await the result, and the stack of its error leads to the handler. */
export async function withCallerStack<T>(operation: Promise<T>): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    throw atCaller(error);
  }
}
