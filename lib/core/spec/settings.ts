import { SECOND } from '../clock.ts';
import { UserError } from '../errors.ts';
import type { Runtime, Settings } from './spec.ts';

const KB = 1024;
const MB = 1024 * KB;
const LAMBDA_MAX_SECONDS = 900;

export const CONTROL_TIMEOUT_SECONDS = 60;
export const DEFAULT_MEMORY_MB = 1024;
/** A larger batch lets more reads and writes share a request. It costs no delay, as Lambda does not wait to fill it. */
export const DEFAULT_BATCH_SIZE = 1000;
export const MAX_BATCH_SIZE = 10_000;
export const MAX_RESPONSE_BYTES = 500 * MB;

/**
 * The settings that a user gave as options. Every key is required, so that the compiler points out each set of
 * options that has yet to offer a new setting.
 */
export type GivenSettings = { readonly [Name in keyof Settings]: Settings[Name] | undefined };

/** Fills in the defaults, and refuses values that cannot work. */
export function resolveSettings(runtime: Runtime, given: Partial<Settings>): Settings {
  const feedBoundary = given.feedBoundary ?? 'from_now';
  if (feedBoundary !== 'from_now' && feedBoundary !== 'everything') {
    throw new UserError(`feedBoundary is ${JSON.stringify(feedBoundary)}. Use "from_now" or "everything".`);
  }
  const defaultRetries = runtime === 'script' ? 0 : 2;
  return {
    feedBoundary,
    onDeployTimeoutMs: within(LIMITS.onDeployTimeoutMs, given.onDeployTimeoutMs ?? 60 * SECOND),
    timeoutMs: within(LIMITS.timeoutMs, given.timeoutMs ?? 60 * SECOND),
    retries: within(LIMITS.retries, given.retries ?? defaultRetries),
    timerContextBytes: within(LIMITS.timerContextBytes, given.timerContextBytes ?? KB),
    maxResponseBytes: within(LIMITS.maxResponseBytes, given.maxResponseBytes ?? 100 * MB),
  };
}

export interface Limit {
  /** The name under which the user gave the value. */
  readonly option: string;
  readonly min: number;
  readonly max: number;
  readonly unit?: string;
  /** What to do instead of asking for more than `max`. */
  readonly remedy?: string;
}

const USE_A_TIMER = 'Lambda cannot give more: continue long work in a timer';

/** Both timeouts leave part of Lambda's 900 s for start-up, and for a batch to start its calls and to finish. */
const LIMITS = {
  onDeployTimeoutMs: {
    option: 'onDeployTimeout',
    min: 1,
    max: 870 * SECOND,
    unit: 'ms',
    remedy: USE_A_TIMER,
  },
  timeoutMs: { option: 'timeout', min: 1, max: 600 * SECOND, unit: 'ms', remedy: USE_A_TIMER },
  retries: { option: 'retries', min: 0, max: 10, remedy: 'Retry further with a timer' },
  timerContextBytes: {
    option: 'timerContextSize',
    min: 2,
    max: 350 * KB,
    unit: 'bytes',
    remedy: 'Keep larger data in a table',
  },
  maxResponseBytes: {
    option: 'maxResponseSize',
    min: 1,
    max: MAX_RESPONSE_BYTES,
    unit: 'bytes',
    remedy: 'Fetch larger data in parts',
  },
} satisfies Record<string, Limit>;

/** Returns the value if it is a whole number within the limit, and refuses it otherwise. */
export function within({ option, min, max, unit, remedy }: Limit, value: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const given = unit ? `${value} ${unit}` : value;
  const message = `${option} is ${given}, and must be a whole number from ${min} to ${max}.`;
  throw new UserError(remedy && value > max ? `${message} ${remedy}.` : message);
}

/** The seconds that each worker Lambda needs on top of the time of one call. */
const EXTRA_SECONDS = { onDeploy: 3, stream: 60, catchUp: 180, timer: 480 };

/**
 * The Lambda timeouts, in seconds, that the engine needs for these settings. They are no longer than they must be,
 * because only its Lambda's timeout can stop a module that spins.
 */
export function lambdaTimeouts(settings: Settings): Record<keyof typeof EXTRA_SECONDS, number> {
  const onDeploySeconds = Math.ceil(settings.onDeployTimeoutMs / SECOND);
  const callSeconds = Math.ceil(settings.timeoutMs / SECOND);
  return {
    onDeploy: onDeploySeconds + EXTRA_SECONDS.onDeploy,
    stream: callSeconds + EXTRA_SECONDS.stream,
    catchUp: callSeconds + EXTRA_SECONDS.catchUp,
    timer: Math.min(LAMBDA_MAX_SECONDS, callSeconds + EXTRA_SECONDS.timer),
  };
}
