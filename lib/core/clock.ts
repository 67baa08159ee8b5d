import { setTimeout } from 'node:timers/promises';

export interface Clock {
  /** Wall-clock milliseconds. Monotonic time would not do: it may stand still while Lambda is frozen. */
  now(): number;
  /** Waits with nothing else in flight, so a virtual clock may skip the wait. It may end early. */
  idle(ms: number): Promise<void>;
}

export const systemClock: Clock = { now: () => Date.now(), idle: (ms) => setTimeout(ms) };

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
