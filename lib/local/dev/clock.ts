import { MINUTE } from '../../core/clock.ts';
import type { LocalAws } from '../aws/local-aws.ts';

const TICK_MS = 100;

/**
 * Lets real time catch up with the virtual clock, and returns a function that stops doing so.
 *
 * `dev` skips the wait of each drain by moving the virtual clock forward, which puts it ahead of the clock
 * that the user's own program reads. To close the gap, the virtual clock is set back by each stretch of time
 * in which nothing ran, no request arrived and nothing was due within a minute. Nobody can have read the
 * clock during such a stretch, so nobody sees it run backwards.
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
    if (idle && idleSince !== undefined) {
      const idleMs = now - idleSince;
      timeline.skewMs = Math.max(0, timeline.skewMs - idleMs);
    }
    idleSince = idle ? now : undefined;
  }, TICK_MS);
  return () => clearInterval(ticks);
}
