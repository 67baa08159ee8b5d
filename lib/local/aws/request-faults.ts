import type { Chance } from './faults.ts';
import { AwsError, type Caller } from './protocol.ts';
import { HANG_UP } from './server.ts';

/** The share of `throttling` faults that are a ThrottlingException. The rest are a 500. */
const THROTTLED_SHARE = 0.7;
/** The share of `kills` that come before the request takes effect. The rest come after. */
const KILLED_BEFORE_SHARE = 0.5;

/** Performs a Lambda's request under the faults that can strike any service: throttling, kills and lost responses. */
export async function withRequestFaults(
  chance: Chance,
  caller: Caller,
  perform: () => Promise<unknown>,
): Promise<unknown> {
  if (chance.strikes('throttling')) {
    if (chance.random() < THROTTLED_SHARE) throw new AwsError('ThrottlingException', 'Rate exceeded');
    throw new AwsError('InternalServerError', 'Internal server error', 500);
  }
  const isKilled = chance.strikes('kills');
  if (isKilled) {
    caller.kill();
    if (chance.random() < KILLED_BEFORE_SHARE) throw HANG_UP;
  }
  const output = await perform();
  if (isKilled || chance.strikes('lostResponses')) throw HANG_UP;
  return output;
}
