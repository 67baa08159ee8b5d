import { MINUTE, SECOND } from '../../core/clock.ts';
import type { Chance } from './faults.ts';
import { Sandbox, type LambdaFunction } from './lambda/sandbox.ts';
import { AwsError, type Caller } from './protocol.ts';
import type { Timeline } from './timeline.ts';

export { timedOut, type Environment, type LambdaFunction, type LambdaProcess } from './lambda/sandbox.ts';

/** Lambda retries a failed asynchronous invocation after one minute, and once more after another two. */
const ASYNC_RETRY_DELAYS_MS = [MINUTE, 2 * MINUTE];

/** How many times in a row processes may idle for no time at all, before they are made to sleep. */
const MAX_SLEEPLESS_TURNS = 200;

interface Alias {
  readonly target: string;
  /** The `aliasLag` fault keeps invoking this function for a while after the alias has moved. */
  readonly previousTarget?: string;
  readonly movedAt: number;
}

/** The stand-in for Lambda: functions, aliases, warm processes and asynchronous invocations. */
export class LocalLambda {
  /** The functions by ARN. */
  readonly functions = new Map<string, LambdaFunction>();
  /** The virtual milliseconds for which each function has run. */
  readonly billed = new Map<string, number>();
  private readonly aliases = new Map<string, Alias>();
  /** The living sandboxes by access key. */
  private readonly sandboxes = new Map<string, Sandbox>();
  private readonly closing = new Set<Promise<void>>();
  private sleeplessTurns = 0;

  constructor(
    private readonly timeline: Timeline,
    private readonly chance: Chance,
    private readonly endpoint: () => string,
  ) {}

  /** Creates an alias, or moves it. */
  alias(name: string, target: string): void {
    const previousTarget = this.aliases.get(name)?.target;
    this.aliases.set(name, { target, previousTarget, movedAt: this.timeline.now() });
  }

  /** Deletes a function or an alias. Invocations that are under way run to their end. */
  delete(name: string): void {
    this.functions.delete(name);
    this.aliases.delete(name);
    for (const sandbox of this.sandboxes.values()) {
      if (sandbox.lambda === name && !sandbox.isRunning) sandbox.kill();
    }
  }

  callerOf(accessKeyId: string): Caller | undefined {
    return this.sandboxes.get(accessKeyId);
  }

  /** The processes that are handling an invocation. */
  running(): Caller[] {
    return [...this.sandboxes.values()].filter(({ isRunning }) => isRunning);
  }

  /** Invokes a function and waits for its result. An error has the name that Step Functions would see. */
  async invoke(name: string, event: unknown, generation = 0): Promise<unknown> {
    const { lambda, definition } = this.resolve(name);
    const sandbox = this.findWarm(lambda) ?? this.coldStart(lambda, definition);
    const startedAt = this.timeline.now();
    try {
      return await sandbox.invoke(event, definition.timeoutSeconds * SECOND, generation);
    } catch (error) {
      this.chance.noteFault();
      throw error;
    } finally {
      const duration = this.timeline.now() - startedAt;
      this.billed.set(lambda, (this.billed.get(lambda) ?? 0) + duration);
      const wasDeleted = !this.functions.has(lambda);
      if (wasDeleted) sandbox.kill();
    }
  }

  /** Invokes a function asynchronously. It throws if there is no such function. */
  send(name: string, event: unknown): void {
    this.resolve(name);
    if (this.chance.strikes('droppedWakeUps')) return;
    this.invokeWithRetries(name, event);
    if (this.chance.strikes('duplicateWakeUps')) this.invokeWithRetries(name, event);
  }

  /** Ends the sleep of every process early, which `Clock.idle` allows. */
  wakeAll(): void {
    for (const sandbox of this.sandboxes.values()) sandbox.wake();
  }

  async close(): Promise<void> {
    this.functions.clear();
    for (const sandbox of this.sandboxes.values()) sandbox.kill();
    await Promise.all(this.closing);
  }

  private invokeWithRetries(name: string, event: unknown, retryCount = 0): void {
    this.invoke(name, structuredClone(event)).catch(() => {
      const delay = ASYNC_RETRY_DELAYS_MS[retryCount];
      if (delay === undefined) return;
      this.timeline.at(this.timeline.now() + delay, () =>
        this.invokeWithRetries(name, event, retryCount + 1),
      );
    });
  }

  private resolve(name: string): { lambda: string; definition: LambdaFunction } {
    const alias = this.aliases.get(name);
    const lambda = alias ? this.targetOf(alias) : name;
    const definition = this.functions.get(lambda);
    if (definition) return { lambda, definition };
    throw new AwsError('ResourceNotFoundException', `Function not found: ${name}`, 404);
  }

  private targetOf({ target, previousTarget, movedAt }: Alias): string {
    const lagsUntil = movedAt + (this.chance.faults.aliasLag ?? 0);
    if (!previousTarget || this.timeline.now() >= lagsUntil) return target;
    this.chance.noteFault();
    return previousTarget;
  }

  private findWarm(lambda: string): Sandbox | undefined {
    return [...this.sandboxes.values()].find((sandbox) => sandbox.lambda === lambda && !sandbox.isRunning);
  }

  private coldStart(lambda: string, definition: LambdaFunction): Sandbox {
    const sandbox = new Sandbox(lambda, definition, {
      timeline: this.timeline,
      endpoint: this.endpoint(),
      idleTime: (ms) => this.idleTime(ms),
      onKill: (closed) => {
        this.sandboxes.delete(sandbox.accessKeyId);
        this.closing.add(closed);
        void closed.then(() => this.closing.delete(closed));
      },
    });
    this.sandboxes.set(sandbox.accessKeyId, sandbox);
    return sandbox;
  }

  /**
   * A timer callback that keeps re-arming itself for "now" never lets its process sleep, so the clock could
   * never jump. After many such turns, each further one sleeps a second longer than the last, up to a minute.
   */
  private idleTime(requestedMs: number): number {
    this.sleeplessTurns = requestedMs > 0 ? 0 : this.sleeplessTurns + 1;
    const excessTurns = this.sleeplessTurns - MAX_SLEEPLESS_TURNS;
    return excessTurns > 0 ? Math.min(excessTurns * SECOND, MINUTE) : requestedMs;
  }
}
