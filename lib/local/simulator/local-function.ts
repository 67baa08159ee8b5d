import { randomUUID } from 'node:crypto';
import { Aws } from '../../io/aws/aws.ts';
import { systemClock } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { Telemetry } from '../../core/telemetry.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import { machineDefinition } from '../../engine/lifecycle/machine.ts';
import type { Request, ExecutionResult, SweepEvent } from '../../core/spec/request.ts';
import { handleStep } from '../../engine/lifecycle/steps.ts';
import { SWEEP_MINUTES } from '../../engine/lifecycle/sweep.ts';
import { ALIAS, STATE_MACHINE_PREFIX } from '../../core/spec/deployment.ts';
import { CONTROL_TIMEOUT_SECONDS, DEFAULT_BATCH_SIZE, lambdaTimeouts } from '../../core/spec/settings.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { readControl } from '../../engine/state/control.ts';
import { stateSchema } from '../../engine/state/rows.ts';
import { StateTable } from '../../engine/state/state-table.ts';
import { ROLES, workerRoles, type WorkerRole } from '../../engine/lifecycle/worker-roles.ts';
import { Worker } from '../../engine/calls/worker.ts';
import type { Environment } from '../aws/lambda.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import type { Mapping } from '../aws/mapping.ts';
import { arn } from '../aws/protocol.ts';
import type { LocalCode } from './code.ts';

/** Nothing here is far away, so retries need not wait as they do on AWS. */
const RETRY_DELAY_MS = 1;

export interface LocalFunctionOptions {
  readonly name: string;
  readonly telemetry: Telemetry;
  readonly batchSize?: number;
  readonly shards?: number;
}

/** What the construct's stack is on AWS, and what CloudFormation does with it, on a `LocalAws`. */
export class LocalFunction {
  readonly stateMachine: string;
  readonly stateTable: string;
  /** The state table, as an operator sees it. */
  readonly state: StateTable;
  mapping?: Mapping;
  private readonly client: Aws;
  private readonly versions = new Map<number, LocalCode>();
  private versionCount = 0;

  private constructor(
    private readonly aws: LocalAws,
    private readonly options: LocalFunctionOptions,
  ) {
    this.stateMachine = arn('states', `stateMachine:${STATE_MACHINE_PREFIX}${options.name}`);
    this.stateTable = `tablewake.${options.name}`;
    this.client = new Aws({ ...aws.clientConfig, retryDelayMs: RETRY_DELAY_MS });
    this.state = new StateTable({
      aws: this.client,
      clock: { ...systemClock, now: () => aws.timeline.now() },
      stateTable: this.stateTable,
    });
  }

  static async create(aws: LocalAws, options: LocalFunctionOptions): Promise<LocalFunction> {
    const fn = new LocalFunction(aws, options);
    await aws.dynamodb.createTable(stateSchema(fn.stateTable), undefined, 'KEYS_ONLY');
    const control = fn.lambdaArn('control');
    aws.lambda.functions.set(control, {
      timeoutSeconds: CONTROL_TIMEOUT_SECONDS,
      start(environment) {
        const host = fn.host(environment);
        return { invoke: (event) => handleStep(host, event), close: async () => host.aws.destroy() };
      },
    });
    aws.states.machines.set(fn.stateMachine, machineDefinition(control));
    aws.scheduler.groups.set(options.name, new Map());
    aws.scheduler.every(SWEEP_MINUTES, control, { step: 'Sweep' } satisfies SweepEvent);
    return fn;
  }

  /** Publishes Lambda versions, passes the gate, and only then moves the aliases. It takes over `code`. */
  async apply(spec: FunctionSpec, code: LocalCode): Promise<string> {
    const version = this.publish(spec, code);
    const versionOf = (role: WorkerRole): string => this.lambdaArn(role, version);
    const schedules = {
      group: this.options.name,
      roleArn: arn('iam', 'role/scheduler'),
      targetArn: this.lambdaArn('timer', ALIAS),
    };
    const versions = {
      onDeploy: versionOf('onDeploy'),
      timer: versionOf('timer'),
      catchUp: versionOf('catchUp'),
    };
    try {
      return await this.request({ kind: 'apply', spec, wiring: { versions, schedules } });
    } finally {
      // The execution may have been stopped after it committed, so the row decides.
      if ((await readControl(this.state)).wiring?.versions.timer === versions.timer)
        this.goLive(spec, version);
      else this.retire(version);
    }
  }

  /** Runs the state machine to its end, and gives its message or throws it. */
  async request(request: Request): Promise<string> {
    const { states } = this.aws;
    const { executionArn } = states.start(this.stateMachine, randomUUID(), JSON.stringify(request));
    const { output, cause } = await this.aws.until(states.ended(executionArn));
    if (output === undefined) throw new UserError(cause ?? 'The operation was stopped.');
    return (JSON.parse(output) as ExecutionResult).message;
  }

  lambdaArn(role: WorkerRole | 'control', qualifier?: number | typeof ALIAS): string {
    return arn(
      'lambda',
      `function:${this.options.name}-${role}${qualifier === undefined ? '' : `:${qualifier}`}`,
    );
  }

  close(): void {
    this.client.destroy();
    for (const version of this.versions.keys()) this.retire(version);
  }

  private publish(spec: FunctionSpec, code: LocalCode): number {
    const version = ++this.versionCount;
    this.versions.set(version, code);
    for (const role of ROLES) {
      this.aws.lambda.functions.set(this.lambdaArn(role, version), {
        timeoutSeconds: lambdaTimeouts(spec.settings)[role],
        start: (environment) => {
          const process = { ...environment, skew: this.aws.timeline.skew };
          const worker = new Worker(this.host(environment), {
            id: code.id,
            handlers: (revision) => code.handlers(revision, process),
          });
          const invoke = (event: never, invocation: Invocation): Promise<unknown> =>
            workerRoles[role](worker, event, invocation);
          return { invoke, close: () => worker.close().finally(() => worker.host.aws.destroy()) };
        },
      });
    }
    return version;
  }

  private goLive({ source }: FunctionSpec, version: number): void {
    const { aws, options } = this;
    for (const role of ['stream', 'timer'] as const)
      aws.lambda.alias(this.lambdaArn(role, ALIAS), this.lambdaArn(role, version));
    // The last version stays, for an alias that lags.
    const earlier = [...this.versions.keys()].filter((other) => other < version);
    for (const old of earlier.slice(0, aws.chance.faults.aliasLag ? -1 : undefined)) this.retire(old);
    const stream = aws.dynamodb.table(source.table).stream!;
    if (this.mapping?.stream !== stream) {
      if (this.mapping) aws.unmap(this.mapping);
      this.mapping = aws.map({
        stream,
        lambda: this.lambdaArn('stream', ALIAS),
        batchSize: options.batchSize ?? DEFAULT_BATCH_SIZE,
        shards: options.shards,
      });
    }
    this.mapping.forgiveLoop();
    this.mapping.poke();
  }

  private retire(version: number): void {
    const code = this.versions.get(version);
    this.versions.delete(version);
    for (const role of ROLES) this.aws.lambda.delete(this.lambdaArn(role, version));
    code?.discard?.();
  }

  private host({ aws, clock, signal }: Environment): Host {
    const { telemetry } = this.options;
    // A process that was killed says nothing more, though its code winds down in this one.
    const whileAlive: Telemetry = {
      log: (...args) => signal.aborted || telemetry.log(...args),
      report: (...args) => signal.aborted || telemetry.report(...args),
      metric: (...args) => signal.aborted || telemetry.metric(...args),
    };
    return {
      aws: new Aws({ ...aws, retryDelayMs: RETRY_DELAY_MS }),
      clock,
      telemetry: whileAlive,
      stateTable: this.stateTable,
    };
  }
}
