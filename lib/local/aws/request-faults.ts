import { cancelledFor, THROTTLED } from './dynamodb/cancellation.ts';
import type { Chance } from './faults.ts';
import { AwsError, type Caller, type Json } from './protocol.ts';
import { HANG_UP } from './server.ts';

/** The share of `throttling` faults that are a ThrottlingException. The rest are a 500. */
const THROTTLED_SHARE = 0.7;
/** The share of throttled transactions that are cancelled because of one item. The rest fail as any request does. */
const CANCELLED_SHARE = 0.5;
/** The share of `kills` that come before the request takes effect. The rest come after. */
const KILLED_BEFORE_SHARE = 0.5;

/** Performs a Lambda's request under the faults that can strike any service: throttling, kills and lost responses. */
export async function withRequestFaults(
  chance: Chance,
  caller: Caller,
  input: Json,
  perform: () => Promise<unknown>,
): Promise<unknown> {
  if (chance.strikes('throttling')) throw throttlingError(chance, input);
  const isSpared = chance.neverKilled !== undefined && caller.lambda.startsWith(`${chance.neverKilled}:`);
  const isKilled = !isSpared && chance.strikes('kills');
  if (isKilled) {
    caller.kill();
    if (chance.random() < KILLED_BEFORE_SHARE) throw HANG_UP;
  }
  const output = await perform();
  if (isKilled || chance.strikes('lostResponses')) throw HANG_UP;
  return output;
}

function throttlingError(chance: Chance, { TransactItems: actions }: Json): AwsError {
  if (Array.isArray(actions) && chance.random() < CANCELLED_SHARE)
    return cancelledFor(actions.length, chance.below(actions.length), THROTTLED);
  if (chance.random() < THROTTLED_SHARE) return new AwsError('ThrottlingException', 'Rate exceeded');
  return new AwsError('InternalServerError', 'Internal server error', 500);
}
