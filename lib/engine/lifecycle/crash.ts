import type { Crash } from './step.ts';

/** Lambda's errors reach Step Functions as JSON in a string, which may be cut short. */
export function describeCrash({ Error: name, Cause: cause }: Crash): string {
  const message = /"errorMessage":\s*("(?:[^"\\]|\\.)*")/.exec(cause ?? '')?.[1];
  return `${name}: ${message ? String(JSON.parse(message)) : cause}`.slice(0, 2000);
}
