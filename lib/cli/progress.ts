import { SECOND } from '../core/clock.ts';
import { clearProgress, showProgress, warn } from './terminal.ts';

const TERMINAL_MS = 200;
/** A log file keeps every line, so it gets few. */
const LOG_MS = 10 * SECOND;

/** Says on stderr how `work` is going. Work that ends quickly says nothing. */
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
