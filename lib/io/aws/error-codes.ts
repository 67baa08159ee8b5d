import { Interrupted, TableError } from '../../core/errors.ts';
import type { CancellationReason } from './dynamo-actions.ts';

/**
 * AWS's code for an error, such as `ResourceNotFoundException`. The error may come straight from a client, or from
 * `Requests`, which keeps the client's error as the cause of an `Interrupted` or a `TableError`.
 */
export function awsErrorCode(error: unknown): string | undefined {
  const isWrapped = error instanceof Interrupted || error instanceof TableError;
  const original = isWrapped ? error.cause : error;
  return original instanceof Error ? original.name : undefined;
}

/** A handler for `catch` that turns the AWS error with this code into undefined, and throws any other again. */
export function ignoreAwsError(code: string): (error: unknown) => undefined {
  return (error) => {
    if (awsErrorCode(error) !== code) throw error;
    return undefined;
  };
}

export function conditionFailed(reason: CancellationReason | undefined): boolean {
  return reason?.Code === 'ConditionalCheckFailed';
}
