import { Aws } from '../../io/aws/aws.ts';
import { systemClock } from '../../core/clock.ts';
import { FunctionAdmin, type StateMachine } from '../../engine/admin/function-admin.ts';
import type { Telemetry } from '../../core/telemetry.ts';
import type { Host, Invocation } from '../../io/aws/host.ts';
import { handleStep } from '../../engine/lifecycle/control-lambda.ts';
import { machineDefinition } from '../../engine/lifecycle/machine.ts';
import type { SweepEvent } from '../../core/spec/request.ts';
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

/** One function on a `LocalAws`. It makes the resources that the construct would, and plays CloudFormation's part. */
export class LocalFunction {
  readonly stateMachine: string;
  readonly stateTable: string;
  /** The state table, as an operator sees it. */
  readonly state: StateTable;
  readonly admin: FunctionAdmin;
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
    const clock = { ...systemClock, now: () => aws.timeline.now() };
    this.state = new StateTable({ aws: this.client, clock, stateTable: this.stateTable });
    this.admin = new FunctionAdmin(this.state, localStateMachine(aws, this.stateMachine), clock);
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

  /** Publishes Lambda versions, passes the gate, and only then moves the aliases. It discards `code` when done with it. */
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
      return await this.admin.operate({ kind: 'apply', spec, wiring: { versions, schedules } });
    } finally {
      // The execution may have been stopped after it committed, so the control row says which version won.
      const { wiring } = await readControl(this.state);
      if (wiring?.versions.timer === versions.timer) this.goLive(spec, version);
      else this.retire(version);
    }
  }

  lambdaArn(role: WorkerRole | 'control', qualifier?: number | typeof ALIAS): string {
    const name = `function:${this.options.name}-${role}`;
    return arn('lambda', qualifier === undefined ? name : `${name}:${qualifier}`);
  }

  close(): void {
    this.client.destroy();
    for (const version of this.versions.keys()) this.retire(version);
  }

  private publish(spec: FunctionSpec, code: LocalCode): number {
    this.versionCount++;
    const version = this.versionCount;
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
    const retiring = [...this.versions.keys()].filter((other) => other < version);
    // An alias that lags still points at the previous version, so that one stays.
    if (aws.chance.faults.aliasLag) retiring.pop();
    for (const old of retiring) this.retire(old);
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
    // The code of a killed stand-in process still winds down here, but a real one would log nothing more.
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

/** Waiting for an execution skips its waits on the virtual clock. */
function localStateMachine(aws: LocalAws, stateMachineArn: string): StateMachine {
  return {
    start: async (name, request) =>
      aws.states.start(stateMachineArn, name, JSON.stringify(request)).executionArn,
    ended: (executionArn) => aws.until(aws.states.ended(executionArn)),
  };
}
