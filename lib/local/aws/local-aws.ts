import type { Server } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { ignore } from '../../core/deferred.ts';
import { UserError } from '../../core/errors.ts';
import { LocalDynamoDb } from './dynamodb.ts';
import { Chance } from './faults.ts';
import { LAMBDA_KEY_PREFIX, LocalLambda } from './lambda.ts';
import { Mapping, type MappingOptions } from './mapping.ts';
import { AwsError, REGION, unsupported, type AwsCall, type Service } from './protocol.ts';
import { LocalScheduler, type Recurrence } from './scheduler.ts';
import { HANG_UP, serve } from './server.ts';
import { LocalStepFunctions, type Execution } from './step-functions.ts';
import { Timeline } from './timeline.ts';

export interface LocalAwsOptions {
  readonly port?: number;
  readonly seed?: number;
  readonly recurrence?: Recurrence;
}

/** Stands between a request and its service. It can watch, delay, refuse, or kill the caller. */
export type Interceptor = (call: AwsCall, proceed: () => Promise<unknown>) => Promise<unknown>;

// On Node 20 the SDK warns about its future releases. This package pins one that supports it.
process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] ??= 'true';

/** The parts of AWS that a function touches, in this process, behind one loopback endpoint and on one virtual clock. */
export class LocalAws {
  readonly timeline = new Timeline();
  readonly chance: Chance;
  readonly dynamodb: LocalDynamoDb;
  readonly lambda: LocalLambda;
  readonly scheduler: LocalScheduler;
  readonly states: LocalStepFunctions;
  readonly secrets = new Map<string, string>();
  readonly mappings = new Set<Mapping>();
  /** By the name that requests are signed for. */
  readonly services: Map<string, Service>;
  readonly interceptors = new Set<Interceptor>();
  endpoint = '';
  private server?: Server;
  private delivered = false;
  private closed = false;

  private constructor({ seed = 1, recurrence = 'afterTrouble' }: LocalAwsOptions) {
    this.chance = new Chance(seed, () => this.scheduler.noteFault());
    this.dynamodb = new LocalDynamoDb(this.timeline, this.chance);
    this.lambda = new LocalLambda(this.timeline, this.chance, () => this.endpoint);
    this.scheduler = new LocalScheduler(this.timeline, this.chance, this.lambda, recurrence);
    this.states = new LocalStepFunctions(this.timeline, this.lambda, (execution) =>
      this.executionEnded(execution),
    );
    this.services = new Map<string, Service>([
      ['dynamodb', (action, input, caller) => this.dynamodb.handle(action, input, caller)],
      ['states', (action, input) => this.states.handle(action, input)],
      ['scheduler', only('CreateSchedule', (input) => this.scheduler.create(input))],
      [
        'lambda',
        only('InvokeFunction', ({ FunctionName, Payload }) => this.lambda.send(FunctionName, Payload)),
      ],
      ['secretsmanager', only('GetSecretValue', ({ SecretId }) => ({ SecretString: this.secret(SecretId) }))],
    ]);
  }

  static async start(options: LocalAwsOptions = {}): Promise<LocalAws> {
    const aws = new LocalAws(options);
    return Object.assign(
      aws,
      await serve(options.port ?? 0, (call, accessKeyId) => aws.receive(call, accessKeyId)),
    );
  }

  /** For an SDK client that is to reach this AWS and no other. */
  get clientConfig(): {
    endpoint: string;
    region: string;
    credentials: { accessKeyId: string; secretAccessKey: string };
  } {
    return {
      endpoint: this.endpoint,
      region: REGION,
      credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
    };
  }

  map(options: MappingOptions): Mapping {
    const { timeline, chance, lambda } = this;
    const events = (): number => this.dynamodb.writes + chance.faultCount;
    const mapping = new Mapping(options, {
      timeline,
      chance,
      lambda,
      events,
      onProgress: () => (this.delivered = true),
    });
    this.mappings.add(mapping);
    return mapping;
  }

  unmap(mapping: Mapping): void {
    mapping.enabled = false;
    mapping.detach();
    this.mappings.delete(mapping);
  }

  /** Waits for `promise`, skipping over the waits of the work under way, such as a drain. */
  async until<T>(promise: Promise<T>): Promise<T> {
    let pending = true;
    const result = promise.finally(() => (pending = false));
    result.catch(ignore);
    while (pending) {
      await Promise.race([this.timeline.untilQuiet(), result]);
      if (pending && !this.skip(this.timeline.next('soon'))) await Promise.race([result, setTimeout(5)]);
    }
    return result;
  }

  /** Lets all happen that can happen now. */
  async settle(): Promise<void> {
    for (const mapping of this.mappings) mapping.poke();
    await this.work();
  }

  /** Moves the clock, stopping at everything that is due on the way. */
  async advance(ms: number): Promise<void> {
    await this.settle();
    const target = this.timeline.now() + ms;
    while (this.timeline.next() <= target) {
      this.timeline.jumpTo(this.timeline.next());
      await this.work();
    }
    this.timeline.jumpTo(target);
    await this.settle();
  }

  /** Answers a request that has come over the wire. */
  async receive(request: Omit<AwsCall, 'caller'>, accessKeyId: string): Promise<unknown> {
    const call = { ...request, caller: this.lambda.callerOf(accessKeyId) };
    if (!call.caller && accessKeyId.startsWith(LAMBDA_KEY_PREFIX)) throw HANG_UP;
    const innermost = (): Promise<unknown> => (call.caller ? this.withFaults(call) : this.perform(call));
    return this.timeline.during(
      [...this.interceptors].reduce<typeof innermost>(
        (proceed, intercept) => () => intercept(call, proceed),
        innermost,
      ),
    );
  }

  assertOpen(): void {
    if (this.closed) throw new UserError('The simulation is closed.');
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const mapping of this.mappings) this.unmap(mapping);
    for (const { executionArn } of this.states.executions()) this.states.stop(executionArn);
    this.timeline.stop();
    await this.lambda.close();
    this.server?.close().closeAllConnections();
  }

  private async work(): Promise<void> {
    const { timeline, mappings } = this;
    for (;;) {
      await timeline.untilQuiet();
      for (const mapping of mappings) {
        if (mapping.loop) throw mapping.loop;
        mapping.flush();
      }
      if (timeline.isBusy || this.skip(timeline.next() <= timeline.now() ? 0 : timeline.next('soon')))
        continue;
      if (!this.delivered) return;
      // A handler may have made a timer that is due already, and told a watcher that sleeps between two looks.
      this.delivered = false;
      this.lambda.nudge();
    }
  }

  /** Takes the clock to the next alarm, on its way to `time`. False if there is nowhere to go. */
  private skip(time: number): boolean {
    if (time < Infinity && !this.timeline.isBusy) this.timeline.jumpTo(Math.min(time, this.timeline.next()));
    return time < Infinity;
  }

  private executionEnded({ status }: Execution): void {
    if (status === 'ABORTED') this.chance.noteFault();
    this.delivered = true;
    for (const mapping of this.mappings) mapping.poke();
  }

  private secret(id: string): string {
    const value = this.secrets.get(id);
    if (value !== undefined) return value;
    throw new AwsError('ResourceNotFoundException', "Secrets Manager can't find the specified secret.");
  }

  private async withFaults(call: AwsCall): Promise<unknown> {
    const { chance } = this;
    if (chance.strikes('throttling')) {
      throw chance.random() < 0.7
        ? new AwsError('ThrottlingException', 'Rate exceeded')
        : new AwsError('InternalServerError', 'Internal server error', 500);
    }
    const killed = chance.strikes('kills');
    if (killed) call.caller!.kill();
    if (killed && chance.random() < 0.5) throw HANG_UP;
    const result = await this.perform(call);
    if (killed || chance.strikes('lostResponses')) throw HANG_UP;
    return result;
  }

  private async perform({ service, action, input, caller }: AwsCall): Promise<unknown> {
    const handle = this.services.get(service);
    if (!handle) throw unsupported(`the service ${service}`);
    return handle(action, input as never, caller);
  }
}

function only(supported: string, handle: (input: never) => unknown): Service {
  return (action, input) => {
    if (action !== supported) throw unsupported(action);
    return handle(input);
  };
}
