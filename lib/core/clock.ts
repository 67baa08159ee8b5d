import { setTimeout } from 'node:timers/promises';

/** The engine reads the time and waits only through the clock that it is given, so a test can supply its own. */
export interface Clock {
  /** Wall-clock milliseconds. Leases and due times use these, as monotonic time may stop while Lambda is frozen. */
  now(): number;
  /** Milliseconds that never jump. They measure how long a handler has been running. */
  monotonic(): number;
  /** Waits while other work may be in flight, so a virtual clock must not skip the wait. */
  sleep(ms: number): Promise<void>;
  /** Waits while nothing else is in flight, so a virtual clock may skip the wait. It may end early. */
  idle(ms: number): Promise<void>;
  /** Calls `tick` every `ms` milliseconds, until the function that it returns is called. */
  every(ms: number, tick: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  sleep: (ms) => setTimeout(ms),
  idle: (ms) => setTimeout(ms),
  every(ms, tick) {
    const interval = setInterval(tick, ms);
    return () => clearInterval(interval);
  },
};

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
