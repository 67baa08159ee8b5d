import { HttpError, TableError } from '../../../core/errors.ts';

/** As in Couchbase, `message` is enumerable, so that an error which is stored or sent as JSON says something. */
class ScriptError extends Error {
  constructor(message = '') {
    super(message);
    Object.defineProperty(this, 'message', { value: message, enumerable: true });
  }
}

/** The table refused the operation. */
export class KVError extends ScriptError {}
export class CurlError extends ScriptError {}
/** The script misused a binding, a timer or a helper. Bad arguments to `couchbase.*` are a `TypeError`. */
export class EventingError extends ScriptError {}
export class N1QLError extends ScriptError {}

export const errorClasses = { KVError, CurlError, EventingError, N1QLError };
for (const [name, { prototype }] of Object.entries(errorClasses))
  Object.defineProperty(prototype, 'name', { value: name, writable: true, configurable: true });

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
