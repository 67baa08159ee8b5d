import { SECOND } from '../clock.ts';
import { UserError } from '../errors.ts';
import type { Runtime, Settings } from './spec.ts';

const MB = 1024 * 1024;

/** Lambda stops at 900 s. The rest is for start-up, and for a batch to start calls and to hand over. */
const MAX_ON_DEPLOY_MS = 870 * SECOND;
const MAX_CALL_MS = 600 * SECOND;

/** Fills in the defaults, and refuses values that cannot work. */
export function resolveSettings(runtime: Runtime, given: Partial<Settings>): Settings {
  const feedBoundary = given.feedBoundary ?? 'from_now';
  if (feedBoundary !== 'from_now' && feedBoundary !== 'everything') {
    throw new UserError(`feedBoundary is ${JSON.stringify(feedBoundary)}. Use "from_now" or "everything".`);
  }
  const longer = 'Lambda cannot give more: continue long work in a timer';
  return {
    feedBoundary,
    onDeployTimeoutMs: within(
      'onDeployTimeout',
      given.onDeployTimeoutMs ?? 60 * SECOND,
      1,
      MAX_ON_DEPLOY_MS,
      ' ms',
      longer,
    ),
    timeoutMs: within('timeout', given.timeoutMs ?? 60 * SECOND, 1, MAX_CALL_MS, ' ms', longer),
    retries: within(
      'retries',
      given.retries ?? (runtime === 'script' ? 0 : 2),
      0,
      10,
      '',
      'Retry further with a timer',
    ),
    timerContextBytes: within(
      'timerContextSize',
      given.timerContextBytes ?? 1024,
      2,
      350 * 1024,
      ' bytes',
      'Keep larger data in a table',
    ),
    maxResponseBytes: within(
      'maxResponseSize',
      given.maxResponseBytes ?? 100 * MB,
      1,
      500 * MB,
      ' bytes',
      'Fetch larger data in parts',
    ),
  };
}

function within(name: string, value: number, min: number, max: number, unit: string, remedy: string): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const range = `${name} is ${value}${unit}, and must be a whole number from ${min} to ${max}.`;
  throw new UserError(value > max ? `${range} ${remedy}.` : range);
}

/** The Lambda timeouts, in seconds, that the engine needs for these settings. */
export function lambdaTimeouts(
  settings: Settings,
): Record<'onDeploy' | 'stream' | 'timer' | 'catchUp', number> {
  // A module that spins is stopped only by its Lambda's timeout, so these are no longer than they must be.
  const batch = Math.ceil(settings.timeoutMs / SECOND) + 60;
  return {
    onDeploy: Math.ceil(settings.onDeployTimeoutMs / SECOND) + 3,
    stream: batch,
    catchUp: batch + 120,
    timer: Math.min(900, batch + 420),
  };
}

export const CONTROL_TIMEOUT_SECONDS = 60;
export const DEFAULT_MEMORY_MB = 1024;
/** Group commit gains with the batch, and Lambda never waits to fill one. */
export const DEFAULT_BATCH_SIZE = 1000;
