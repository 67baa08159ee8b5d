import { randomUUID } from 'node:crypto';
import type { AwsConfig } from '../../io/aws/aws.ts';
import { MINUTE, SECOND, systemClock, type Clock } from '../../core/clock.ts';
import { deferred, ignore, type Deferred } from '../../core/deferred.ts';
import type { Invocation } from '../../io/aws/host.ts';
import type { Chance } from './faults.ts';
import { AwsError, REGION, type Caller } from './protocol.ts';
import { Activity, type Timeline } from './timeline.ts';

/** One process of a Lambda. It handles one invocation at a time. */
export interface LambdaProcess {
  invoke(event: never, invocation: Invocation): Promise<unknown>;
  close(): Promise<void>;
}

export interface Environment {
  /** Its credentials are the process's own, which is how the stand-ins know who is calling. */
  readonly aws: Required<Pick<AwsConfig, 'endpoint' | 'region' | 'credentials'>>;
  readonly clock: Clock;
  /** Aborts when the process is dead. */
  readonly signal: AbortSignal;
  /** Ends the process, as a crash would. */
  readonly kill: (cause?: Error) => void;
}

export interface LambdaFunction {
  readonly timeoutSeconds: number;
  start(environment: Environment): LambdaProcess;
}

export const LAMBDA_KEY_PREFIX = 'LAMBDA';

/** A callback that re-arms itself for "now" never sleeps. After this many turns it is made to, so that time can pass. */
const MAX_SLEEPLESS_TURNS = 200;

interface Process extends Caller {
  generation: number;
  readonly runtime: LambdaProcess;
  readonly controller: AbortController;
  running?: { readonly activity: Activity; readonly result: Deferred<unknown> };
}

/** Lambda: warm processes, timeouts, aliases, and asynchronous invocations with their two retries. */
export class LocalLambda {
  readonly functions = new Map<string, LambdaFunction>();
  /** Virtual milliseconds that each function has run for. */
  readonly billed = new Map<string, number>();
  private readonly aliases = new Map<string, { target: string; earlier?: string; movedAt: number }>();
  private readonly processes = new Map<string, Process>();
  private readonly closing = new Set<Promise<void>>();
  private sleepless = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly endpoint: () => string,
  ) {}

  alias(name: string, target: string): void {
    this.aliases.set(name, { target, earlier: this.aliases.get(name)?.target, movedAt: this.timeline.now() });
  }

  /** Deletes a function or an alias. Invocations under way run to their end. */
  delete(name: string): void {
    this.functions.delete(name);
    this.aliases.delete(name);
    for (const process of this.processes.values())
      if (process.lambda === name && !process.running) process.kill();
  }

  callerOf(accessKeyId: string): Caller | undefined {
    return this.processes.get(accessKeyId);
  }

  /** The processes that are handling an invocation. */
  running(): Caller[] {
    return [...this.processes.values()].filter(({ running }) => running);
  }

  /** Rejects with an error named as Step Functions would name it. */
  async invoke(name: string, event: unknown, generation = 0): Promise<unknown> {
    const lambda = this.resolve(name);
    const { timeoutSeconds } = this.functions.get(lambda)!;
    const process =
      [...this.processes.values()].find((each) => each.lambda === lambda && !each.running) ??
      this.start(lambda);
    const [activity, result, startedAt] = [
      new Activity(this.timeline),
      deferred<unknown>(),
      this.timeline.now(),
    ];
    Object.assign(process, { running: { activity, result }, generation });
    const deadline = startedAt + timeoutSeconds * SECOND;
    const cancel = this.timeline.at(deadline, () => process.kill(timedOut(timeoutSeconds * SECOND)));
    process.runtime
      .invoke(event as never, { deadline, signal: process.controller.signal })
      .then(result.resolve, result.reject);
    try {
      return await result.promise;
    } catch (error) {
      this.chance.noteFault();
      throw error;
    } finally {
      cancel();
      activity.end();
      process.running = undefined;
      this.billed.set(lambda, (this.billed.get(lambda) ?? 0) + this.timeline.now() - startedAt);
      if (!this.functions.has(lambda)) process.kill();
    }
  }

  /** Invokes without waiting. It throws if there is no such function. */
  send(name: string, event: unknown): void {
    this.resolve(name);
    const attempt = (retries: number): void => {
      const retry = (): unknown =>
        retries < 2 &&
        this.timeline.at(this.timeline.now() + (retries + 1) * MINUTE, () => attempt(retries + 1));
      this.invoke(name, structuredClone(event)).catch(retry);
    };
    if (this.chance.strikes('droppedWakeUps')) return;
    attempt(0);
    if (this.chance.strikes('duplicateWakeUps')) attempt(0);
  }

  /** Ends every sleep early, which `Clock.idle` allows. */
  nudge(): void {
    for (const { running } of this.processes.values()) running?.activity.wake?.();
  }

  async close(): Promise<void> {
    this.functions.clear();
    for (const process of this.processes.values()) process.kill();
    await Promise.all(this.closing);
  }

  private resolve(name: string): string {
    const alias = this.aliases.get(name);
    const lagging =
      alias?.earlier &&
      this.timeline.now() < alias.movedAt + (this.chance.faults.aliasLag ?? 0) &&
      this.chance.noteFault();
    const lambda = lagging ? alias.earlier! : (alias?.target ?? name);
    if (this.functions.has(lambda)) return lambda;
    throw new AwsError('ResourceNotFoundException', `Function not found: ${name}`, 404);
  }

  private start(lambda: string): Process {
    const [accessKeyId, controller] = [
      LAMBDA_KEY_PREFIX + randomUUID().replaceAll('-', ''),
      new AbortController(),
    ];
    const kill = (
      cause: Error = Object.assign(new Error('Runtime exited with error: signal: killed'), {
        name: 'Runtime.ExitError',
      }),
    ): void => {
      if (!this.processes.delete(accessKeyId)) return;
      controller.abort();
      process.running?.result.reject(cause);
      const closing: Promise<void> = process.runtime
        .close()
        .catch(ignore)
        .finally(() => this.closing.delete(closing));
      this.closing.add(closing);
    };
    const clock: Clock = {
      ...systemClock,
      now: () => this.timeline.now(),
      idle: (ms) => this.idle(process, ms),
    };
    const aws = {
      endpoint: this.endpoint(),
      region: REGION,
      credentials: { accessKeyId, secretAccessKey: 'local' },
    };
    const runtime = this.functions.get(lambda)!.start({ aws, clock, signal: controller.signal, kill });
    const process: Process = { lambda, generation: 0, runtime, controller, kill };
    this.processes.set(accessKeyId, process);
    return process;
  }

  private async idle({ running }: Process, ms: number): Promise<void> {
    this.sleepless = ms > 0 ? 0 : this.sleepless + 1;
    const excess = this.sleepless - MAX_SLEEPLESS_TURNS;
    await running?.activity.sleep(excess > 0 ? Math.min(SECOND * excess, MINUTE) : ms, 'later');
  }
}

export function timedOut(ms: number): Error {
  return Object.assign(new Error(`Task timed out after ${(ms / SECOND).toFixed(2)} seconds`), {
    name: 'Sandbox.Timedout',
  });
}
