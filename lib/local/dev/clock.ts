import { MINUTE } from '../../core/clock.ts';
import type { LocalAws } from '../aws/local-aws.ts';

const TICK_MS = 100;

/**
 * Each skipped drain puts the virtual clock ahead of the user's own program. So it stands still whenever
 * nothing is happening or about to, until the machine's has caught up. It gives back only time in which
 * nobody could have read it, so it is never seen to run backwards. Gives a function that stops this.
 */
export function letRealTimeCatchUp({ timeline, interceptors }: LocalAws): () => void {
  let idleSince: number | undefined;
  interceptors.add((_, proceed) => {
    idleSince = undefined;
    return proceed();
  });
  const ticks = setInterval(() => {
    const now = Date.now();
    const idle = !timeline.isBusy && timeline.next() > timeline.now() + MINUTE;
    if (idle && idleSince !== undefined)
      timeline.skew[0] = Math.max(0, timeline.skew[0]! - (now - idleSince));
    idleSince = idle ? now : undefined;
  }, TICK_MS);
  return () => clearInterval(ticks);
}
