import type { Item } from '../../../core/items/item.ts';
import { AwsError } from '../protocol.ts';

/** What a cancelled transaction says about one of its actions. */
export interface ActionOutcome {
  readonly Code: string;
  readonly Message?: string;
  readonly Item?: Item;
}

export const NONE: ActionOutcome = { Code: 'None' };

export const CONFLICT: ActionOutcome = {
  Code: 'TransactionConflict',
  Message: 'Transaction is ongoing for the item',
};

export const THROTTLED: ActionOutcome = {
  Code: 'ThrottlingError',
  Message:
    'Throughput exceeds the current capacity of your table or index. ' +
    'DynamoDB is automatically scaling your table or index so please try again shortly.',
};

export function cancelled(reasons: readonly ActionOutcome[]): AwsError {
  const codes = reasons.map(({ Code }) => Code).join(', ');
  const message = `Transaction cancelled, please refer cancellation reasons for specific reasons [${codes}]`;
  return new AwsError('TransactionCanceledException', message, 400, { CancellationReasons: reasons });
}

/** Cancels a transaction of `count` actions because of the one at `position`. */
export function cancelledFor(count: number, position: number, reason: ActionOutcome): AwsError {
  return cancelled(Array.from({ length: count }, (_, index) => (index === position ? reason : NONE)));
}

/** The reason for an action that has failed. An error that fails the whole request, such as a missing table, is thrown. */
export function reasonFor(error: unknown): ActionOutcome {
  if (!(error instanceof AwsError)) throw error;
  if (error.name === 'ConditionalCheckFailedException')
    return { Code: 'ConditionalCheckFailed', Message: error.message, ...error.details };
  if (error.name === 'ValidationException') return { Code: 'ValidationError', Message: error.message };
  throw error;
}
