import type { Crash } from './step.ts';

const MAX_LENGTH = 2000;

/** Lambda's errors reach Step Functions as JSON in a string. It may be cut short, so it is searched, not parsed. */
const ERROR_MESSAGE = /"errorMessage":\s*("(?:[^"\\]|\\.)*")/;

export function describeCrash({ Error: name, Cause: cause }: Crash): string {
  const quoted = ERROR_MESSAGE.exec(cause ?? '')?.[1];
  const message = quoted ? String(JSON.parse(quoted)) : cause;
  return `${name}: ${message}`.slice(0, MAX_LENGTH);
}
