import { HttpError, TableError } from '../../core/errors.ts';

/** The engine's errors are made far from the call that they answer. This gives one the handler's own stack. */
export function atCaller(error: unknown): unknown {
  if (!(error instanceof TableError || error instanceof HttpError)) return error;
  // A new one, since calls whose operations went as one request share its error.
  return new (error instanceof TableError ? TableError : HttpError)(error.message, { cause: error.cause });
}

export async function answered<T>(operation: Promise<T>): Promise<T> {
  try {
    return await operation;
  } catch (error) {
    throw atCaller(error);
  }
}
