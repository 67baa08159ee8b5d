import { HttpError, TableError } from '../../core/errors.ts';

/** An operation's result or error, on its way to a handler in another thread. */
export type Answer =
  | { readonly value: unknown }
  | { readonly error: { readonly name: string; readonly message: string } };

export function toAnswer(result: Promise<unknown>): Promise<Answer> {
  return result.then(
    (value) => ({ value }),
    ({ name, message }: Error) => ({ error: { name, message } }),
  );
}

export function fromAnswer(answer: Answer): unknown {
  if ('value' in answer) return answer.value;
  throw new (answer.error.name === 'HttpError' ? HttpError : TableError)(answer.error.message);
}
