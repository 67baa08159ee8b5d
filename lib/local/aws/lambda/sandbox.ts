import { randomUUID } from 'node:crypto';
import { SECOND, systemClock, type Clock } from '../../../core/clock.ts';
import { deferred, ignore, type Deferred } from '../../../core/deferred.ts';
import type { AwsConfig } from '../../../io/aws/aws.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { Activity } from '../activity.ts';
import { REGION, type Caller } from '../protocol.ts';
import type { Timeline } from '../timeline.ts';

/** A Lambda function, as it is registered with the stand-in. */
export interface LambdaFunction {
  readonly timeoutSeconds: number;
  /** A cold start. */
  start(environment: Environment): LambdaProcess;
}

/** A function's code after a cold start. It is given one invocation at a time. */
export interface LambdaProcess {
  invoke(event: never, invocation: Invocation): Promise<unknown>;
  close(): Promise<void>;
}

/** What a process is given at its cold start. */
export interface Environment {
  /** Each process has credentials of its own, which is how the stand-ins know who is calling. */
  readonly aws: Required<Pick<AwsConfig, 'endpoint' | 'region' | 'credentials'>>;
  readonly clock: Clock;
  /** Aborts when the process has been killed. */
  readonly signal: AbortSignal;
  /** Ends the process, as a crash would. */
  readonly kill: (cause?: Error) => void;
}

interface SandboxOptions {
  readonly timeline: Timeline;
  readonly endpoint: string;
  /** Says how long the process really sleeps when it asks to idle for `ms`. */
  readonly idleTime: (ms: number) => number;
  /** Called once, when the sandbox is killed. `closed` resolves when its process has shut down. */
  readonly onKill: (closed: Promise<void>) => void;
}

/** The access key of every sandbox starts with this. */
export const LAMBDA_KEY_PREFIX = 'LAMBDA';

/** What Lambda puts around one process: its credentials, its clock, its timeout and the means to kill it. */
export class Sandbox implements Caller {
  readonly accessKeyId = LAMBDA_KEY_PREFIX + randomUUID().replaceAll('-', '');
  generation = 0;
  private readonly lifetime = new AbortController();
  private readonly process: LambdaProcess;
  private invocation?: { readonly activity: Activity; readonly result: Deferred<unknown> };

  constructor(
    readonly lambda: string,
    definition: LambdaFunction,
    private readonly options: SandboxOptions,
  ) {
    const { timeline, endpoint } = options;
    const credentials = { accessKeyId: this.accessKeyId, secretAccessKey: 'local' };
    this.process = definition.start({
      aws: { endpoint, region: REGION, credentials },
      clock: { ...systemClock, now: () => timeline.now(), idle: (ms) => this.idle(ms) },
      signal: this.lifetime.signal,
      kill: (cause) => this.kill(cause),
    });
  }

  get isRunning(): boolean {
    return this.invocation !== undefined;
  }

  /** Settles as the process's own invocation does, unless the sandbox is killed or times out first. */
  async invoke(event: unknown, timeoutMs: number, generation: number): Promise<unknown> {
    const { timeline } = this.options;
    const activity = new Activity(timeline);
    const result = deferred<unknown>();
    this.invocation = { activity, result };
    this.generation = generation;

    const deadline = timeline.now() + timeoutMs;
    const cancelTimeout = timeline.at(deadline, () => this.kill(timedOut(timeoutMs)));
    try {
      const handled = this.process.invoke(event as never, { deadline, signal: this.lifetime.signal });
      handled.then(result.resolve, result.reject);
      return await result.promise;
    } finally {
      cancelTimeout();
      activity.end();
      this.invocation = undefined;
    }
  }

  /** Ends the process's `Clock.idle` early, if it is in one. */
  wake(): void {
    this.invocation?.activity.wake();
  }

  kill(cause: Error = exited()): void {
    if (this.lifetime.signal.aborted) return;
    this.lifetime.abort();
    if (this.invocation) {
      // A sleeping invocation does not keep the timeline busy. Without this hold, the clock could jump on
      // before the invoker has seen the error and scheduled its retry.
      setImmediate(this.options.timeline.hold());
      this.invocation.result.reject(cause);
    }
    this.options.onKill(this.process.close().catch(ignore));
  }

  private async idle(ms: number): Promise<void> {
    const time = this.options.idleTime(ms);
    await this.invocation?.activity.sleep(time, 'later');
  }
}

/** The error with which Lambda reports a timeout. */
export function timedOut(ms: number): Error {
  const error = new Error(`Task timed out after ${(ms / SECOND).toFixed(2)} seconds`);
  error.name = 'Sandbox.Timedout';
  return error;
}

function exited(): Error {
  const error = new Error('Runtime exited with error: signal: killed');
  error.name = 'Runtime.ExitError';
  return error;
}
