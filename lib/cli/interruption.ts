import { SECOND } from '../core/clock.ts';

/** The exit code that shells use for a command that Ctrl-C has ended. */
export const INTERRUPTED = 130;

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/**
 * Until the result is disposed, the first Ctrl-C, SIGTERM or SIGHUP calls `handle` instead of ending the
 * process. A second one ends it.
 */
export function onInterrupt(handle: () => unknown): Disposable {
  let firstAt: number | undefined;
  const listener = (): void => {
    if (firstAt === undefined) {
      handle();
      firstAt = Date.now();
      return;
    }
    // One Ctrl-C can arrive twice: the terminal sends it to npx and to us, and npx passes its copy on.
    const isDuplicate = Date.now() - firstAt <= SECOND;
    if (!isDuplicate) process.exit(INTERRUPTED);
  };
  for (const name of SIGNALS) process.on(name, listener);
  return { [Symbol.dispose]: () => SIGNALS.forEach((name) => process.off(name, listener)) };
}
