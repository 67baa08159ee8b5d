import { SECOND } from '../../../lib/core/clock.ts';
import { ignore } from '../../../lib/core/deferred.ts';
import type { LocalAws } from '../../../lib/local/aws/local-aws.ts';
import { HANG_UP } from '../../../lib/local/aws/server.ts';
import type { Dice } from '../dice.ts';

const MAX_KILLS = 2;
/** This is a little longer than the stream's stand-in waits before it delivers a failed batch again. */
const MAX_DELAY_MS = 7 * SECOND;

/**
 * Kills a worker while its transaction is on the way. The transaction arrives just before the next one, and so after
 * the next worker has looked for receipts. Gives a function that ends this.
 */
export function delayCommits(aws: LocalAws, dice: Dice, tell: (event: string) => void): () => void {
  const { timeline } = aws;
  let killsLeft = MAX_KILLS;
  let onItsWay: (() => Promise<unknown>) | undefined;

  async function arrive(): Promise<void> {
    const send = onItsWay;
    onItsWay = undefined;
    if (!send) return;
    tell('the late commit arrives');
    // Its conditions may fail, and nobody is left to hear of that.
    await timeline.during(send).catch(ignore);
  }

  aws.interceptors.add(async ({ action, input, caller }, proceed) => {
    if (action !== 'TransactWriteItems' || !caller) return proceed();
    await arrive();
    if (killsLeft === 0 || onItsWay || !dice.oneIn(10)) return proceed();
    killsLeft--;
    tell('a worker dies with its commit on the way');
    onItsWay = () => aws.dynamodb.handle(action, input, caller);
    timeline.at(timeline.now() + MAX_DELAY_MS, () => void arrive(), 'soon');
    aws.chance.noteFault();
    caller.kill();
    throw HANG_UP;
  });
  return () => {
    killsLeft = 0;
  };
}
