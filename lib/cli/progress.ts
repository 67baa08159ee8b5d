import { SECOND } from '../core/clock.ts';
import { clearProgress, showProgress, warn } from './terminal.ts';

const TERMINAL_MS = 200;
/** When stderr is not a terminal, a line cannot be replaced, so lines are written less often. */
const LOG_MS = 10 * SECOND;

/** Shows on stderr how `work` is going. Nothing is shown for work that ends quickly. */
export async function withProgress<T>(describe: () => string, work: () => Promise<T>): Promise<T> {
  const startedAt = Date.now();
  const line = (): string => `${describe()} (${Math.round((Date.now() - startedAt) / SECOND)} s)`;
  const ticks = process.stderr.isTTY
    ? setInterval(() => showProgress(line()), TERMINAL_MS)
    : setInterval(() => warn(line()), LOG_MS);
  try {
    return await work();
  } finally {
    clearInterval(ticks);
    clearProgress();
  }
}
