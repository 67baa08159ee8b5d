import { HttpError, TableError } from '../../core/errors.ts';
import { perform, type AsyncOperations, type OperationMessage } from '../../engine/calls/operations.ts';

/**
 * An operation's value or error, on its way to a handler in another thread. An error loses its class when it
 * crosses, so it goes as data. A handler only ever sees a `TableError` or an `HttpError`.
 */
export type OperationResult =
  | { readonly value: unknown }
  | { readonly error: { readonly name: string; readonly message: string } };

/** On the engine's thread: carries out an operation that a handler's thread has sent. */
export function performForThread(
  operations: AsyncOperations,
  message: OperationMessage,
): Promise<OperationResult> {
  return perform(operations, message).then(
    (value) => ({ value }),
    ({ name, message }: Error) => ({ error: { name, message } }),
  );
}

/** On the handler's thread: returns the value, or throws the error. */
export function unwrapResult(result: OperationResult): unknown {
  if ('value' in result) return result.value;
  const { name, message } = result.error;
  throw name === 'HttpError' ? new HttpError(message) : new TableError(message);
}
