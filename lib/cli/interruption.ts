import { SECOND } from '../core/clock.ts';

export const INTERRUPTED = 130;

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Until it is disposed, Ctrl-C and its like call `handle` and do not end the process. A second one does. */
export function onInterrupt(handle: () => unknown): Disposable {
  let firstAt: number | undefined;
  const listener = (): void => {
    if (firstAt === undefined) handle();
    // npx passes on the signal that the terminal has sent to both of us, so one Ctrl-C can arrive twice.
    else if (Date.now() - firstAt > SECOND) process.exit(INTERRUPTED);
    firstAt ??= Date.now();
  };
  for (const name of SIGNALS) process.on(name, listener);
  return { [Symbol.dispose]: () => SIGNALS.forEach((name) => process.off(name, listener)) };
}
