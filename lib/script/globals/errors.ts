import { HttpError, TableError } from '../../errors.ts';

export class KVError extends Error {}
export class CurlError extends Error {}
export class EventingError extends Error {}
export class N1QLError extends Error {}

export const errorClasses = { KVError, CurlError, EventingError, N1QLError };
for (const [name, { prototype }] of Object.entries(errorClasses)) prototype.name = name;

/** Wraps a function of the script API, so that it throws Couchbase's kinds of error. */
export function api<Args extends unknown[], Result>(
  operation: (...args: Args) => Result,
): (...args: Args) => Result {
  return (...args) => {
    try {
      return operation(...args);
    } catch (error) {
      if (error instanceof TableError) throw new KVError(error.message);
      throw error instanceof HttpError ? new CurlError(error.message) : error;
    }
  };
}
