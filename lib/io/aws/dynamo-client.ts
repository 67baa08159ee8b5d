import type { Action, Input, Output, Serialised } from './dynamo-actions.ts';

/** The longest that a request can be on its way. Draining waits this out. */
export const REQUEST_TIMEOUT_MS = 5000;

/** The engine's way to DynamoDB. Items are in DynamoDB's JSON form in both directions, so nothing converts them. */
export interface DynamoClient {
  /**
   * Sends one request, once. Retries belong to `Requests`, which asks the gate before each. As with the SDK, an error
   * is named by AWS's code, and its `$metadata` has the HTTP status if there was an answer.
   */
  send<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>>;
  destroy(): void;
}
