import { SECOND, type Clock } from '../../core/clock.ts';

const FIRST_WAIT_MS = 50;

/** Asks `question` until it has an answer: often at first, and then once a second. */
export async function poll<T>(clock: Clock, question: () => Promise<T | undefined>): Promise<T> {
  let waitMs = FIRST_WAIT_MS;
  for (;;) {
    await clock.sleep(waitMs);
    const answer = await question();
    if (answer !== undefined) return answer;
    waitMs = Math.min(waitMs * 1.5, SECOND);
  }
}
