import { setImmediate } from 'node:timers/promises';
import { deferred } from '../../lib/core/deferred.ts';
import type { AwsCall } from '../../lib/local/aws/protocol.ts';
import type { Interceptor, LocalAws } from '../../lib/local/aws/local-aws.ts';

/** On loopback, a request that has left arrives within far fewer turns of the event loop. */
const QUIET_TURNS = 20;

/**
 * Freezes a worker in the middle of a call, as Lambda may: the answer to one of its writes reaches it only
 * when the next OnDeploy is running, and the drain passes meanwhile. Gives a function that ends all that.
 */
export function freezeUntilOnDeploy(aws: LocalAws, freezesAt: (call: AwsCall) => boolean): () => void {
  const thaw = deferred();
  let state: 'waiting' | 'frozen' | 'thawed' = 'waiting';
  let underWay = 0;

  async function untilQuiet(): Promise<void> {
    for (let turns = 0; turns < QUIET_TURNS; turns = underWay > 0 ? 0 : turns + 1) await setImmediate();
  }
  // The clock does not jump by itself while a worker is busy.
  async function passTime(): Promise<void> {
    for (await untilQuiet(); state === 'frozen'; await untilQuiet()) {
      const controlling = aws.lambda.running().some(({ lambda }) => /control|onDeploy/.test(lambda));
      if (aws.timeline.next('soon') < Infinity && !controlling)
        aws.timeline.jumpTo(aws.timeline.next('soon'));
    }
  }
  const intercept: Interceptor = async (call, proceed) => {
    if (state === 'frozen' && writes(call, 'rates') && call.caller?.lambda.includes('onDeploy')) {
      state = 'thawed';
      thaw.resolve();
      await untilQuiet();
    }
    underWay++;
    const answer = await proceed().finally(() => underWay--);
    if (state === 'waiting' && freezesAt(call)) {
      state = 'frozen';
      void passTime();
      await thaw.promise;
    }
    return answer;
  };
  aws.interceptors.add(intercept);
  return () => {
    state = 'thawed';
    thaw.resolve();
    aws.interceptors.delete(intercept);
  };
}

export function writes({ action, input }: AwsCall, table: string): boolean {
  return action === 'BatchWriteItem' && table in (input['RequestItems'] as object);
}
