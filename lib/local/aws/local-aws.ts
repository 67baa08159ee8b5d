import type { Server } from 'node:http';
import { UserError } from '../../core/errors.ts';
import { ClockDriver } from './clock-driver.ts';
import { LocalDynamoDb } from './dynamodb.ts';
import { Chance } from './faults.ts';
import { LocalLambda } from './lambda.ts';
import { LAMBDA_KEY_PREFIX } from './lambda/sandbox.ts';
import { Mapping, type MappingOptions } from './mapping.ts';
import { AwsError, REGION, unsupported, type AwsCall, type Service } from './protocol.ts';
import { withRequestFaults } from './request-faults.ts';
import { LocalScheduler, type Recurrence } from './scheduler.ts';
import { HANG_UP, serve } from './server.ts';
import { LocalStepFunctions, type Execution } from './step-functions.ts';
import { Timeline } from './timeline.ts';

export interface LocalAwsOptions {
  readonly port?: number;
  readonly seed?: number;
  readonly recurrence?: Recurrence;
}

/** Stands between a request and its service. It can observe, delay or refuse the request, or kill its caller. */
export type Interceptor = (call: AwsCall, proceed: () => Promise<unknown>) => Promise<unknown>;

// On Node 20 the SDK warns about its future releases. This package pins one that supports it.
process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] ??= 'true';

/** Stand-ins for the services that a function uses. They share one loopback endpoint and one virtual clock. */
export class LocalAws {
  readonly timeline = new Timeline();
  readonly chance: Chance;
  readonly dynamodb: LocalDynamoDb;
  readonly lambda: LocalLambda;
  readonly scheduler: LocalScheduler;
  readonly states: LocalStepFunctions;
  readonly secrets = new Map<string, string>();
  readonly mappings = new Set<Mapping>();
  /** The services by the name that a request's signature gives them. */
  readonly services: Map<string, Service>;
  /** The interceptor that was added last sees a request first. */
  readonly interceptors = new Set<Interceptor>();
  endpoint = '';
  private readonly driver: ClockDriver;
  private server?: Server;
  private closed = false;

  static async start(options: LocalAwsOptions = {}): Promise<LocalAws> {
    const aws = new LocalAws(options);
    const { server, endpoint } = await serve(options.port ?? 0, (call, key) => aws.receive(call, key));
    aws.server = server;
    aws.endpoint = endpoint;
    return aws;
  }

  private constructor({ seed = 1, recurrence = 'afterFault' }: LocalAwsOptions) {
    const { timeline } = this;
    this.chance = new Chance(seed, () => this.scheduler.noteFault());
    this.dynamodb = new LocalDynamoDb(timeline, this.chance);
    this.lambda = new LocalLambda(timeline, this.chance, () => this.endpoint);
    this.scheduler = new LocalScheduler(timeline, this.chance, this.lambda, recurrence);
    this.states = new LocalStepFunctions(timeline, this.lambda, (execution) =>
      this.onExecutionEnd(execution),
    );
    this.driver = new ClockDriver(timeline, this.lambda, this.mappings);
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

  /** The configuration for an SDK client that is to reach these stand-ins, and never the real AWS. */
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

  /** Creates an event source mapping. */
  map(options: MappingOptions): Mapping {
    const { timeline, chance, lambda } = this;
    const mapping = new Mapping(options, {
      timeline,
      chance,
      lambda,
      writesAndFaults: () => this.dynamodb.writes + chance.faultCount,
      onProgress: () => this.driver.noteProgress(),
    });
    this.mappings.add(mapping);
    return mapping;
  }

  unmap(mapping: Mapping): void {
    mapping.enabled = false;
    mapping.detach();
    this.mappings.delete(mapping);
  }

  /** Waits for `promise`. Meanwhile the clock jumps over the waits of the work under way, such as a drain. */
  until<T>(promise: Promise<T>): Promise<T> {
    return this.driver.until(promise);
  }

  /** Delivers the waiting records, and finishes all the work that is under way or due. */
  settle(): Promise<void> {
    return this.driver.settle();
  }

  /** Moves the clock forward, and stops on the way for everything that falls due. */
  advance(ms: number): Promise<void> {
    return this.driver.advance(ms);
  }

  /** Answers a request, which passes the interceptors, then the faults, and then reaches its service. */
  async receive(request: Omit<AwsCall, 'caller'>, accessKeyId: string): Promise<unknown> {
    const caller = this.lambda.callerOf(accessKeyId);
    // The code of a killed process may still be running here, but a dead process can send nothing.
    if (!caller && accessKeyId.startsWith(LAMBDA_KEY_PREFIX)) throw HANG_UP;

    const call = { ...request, caller };
    const perform = (): Promise<unknown> => this.perform(call);
    let proceed = caller
      ? (): Promise<unknown> => withRequestFaults(this.chance, caller, call.input, perform)
      : perform;
    for (const intercept of this.interceptors) {
      const inner = proceed;
      proceed = () => intercept(call, inner);
    }
    return this.timeline.during(proceed);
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

  private async perform({ service, action, input, caller }: AwsCall): Promise<unknown> {
    const handle = this.services.get(service);
    if (!handle) throw unsupported(`the service ${service}`);
    return handle(action, input as never, caller);
  }

  private onExecutionEnd({ status }: Execution): void {
    if (status === 'ABORTED') this.chance.noteFault();
    this.driver.noteProgress();
    // The operation may have opened the gate, so batches that were refused are worth delivering again.
    for (const mapping of this.mappings) mapping.poke();
  }

  private secret(id: string): string {
    const value = this.secrets.get(id);
    if (value !== undefined) return value;
    throw new AwsError('ResourceNotFoundException', "Secrets Manager can't find the specified secret.");
  }
}

/** A service that supports a single action. */
function only(supported: string, handle: (input: never) => unknown): Service {
  return (action, input) => {
    if (action !== supported) throw unsupported(action);
    return handle(input);
  };
}
