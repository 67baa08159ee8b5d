import { HttpError, TableError, type TableErrorCode } from '../../core/errors.ts';

/** An operation's result or error, on its way to a handler in another thread. */
export type OperationResult =
  | { readonly value: unknown }
  | { readonly error: { readonly name: string; readonly message: string; readonly code?: TableErrorCode } };

export function toResult(result: Promise<unknown>): Promise<OperationResult> {
  return result.then(
    (value) => ({ value }),
    ({ name, message, code }: TableError) => ({ error: { name, message, code } }),
  );
}

export function fromResult(answer: OperationResult): unknown {
  if ('value' in answer) return answer.value;
  const { name, message, code } = answer.error;
  throw name === 'HttpError' ? new HttpError(message) : new TableError(message, { code });
}
