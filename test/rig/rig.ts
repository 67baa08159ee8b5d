import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished } from 'vitest';
import { Aws } from '../../lib/io/aws/aws.ts';
import { systemClock } from '../../lib/core/clock.ts';
import { scriptCodec } from '../../lib/core/items/values.ts';
import type { Command } from '../../lib/core/spec/request.ts';
import { LocalAws, type LocalAwsOptions } from '../../lib/local/aws/local-aws.ts';
import type { AwsCall } from '../../lib/local/aws/protocol.ts';
import { SimulatedTable } from '../../lib/local/simulator/simulated-table.ts';
import { readControl } from '../../lib/engine/state/control.ts';
import { listFailures } from '../../lib/engine/admin/failures.ts';
import { readStatus } from '../../lib/engine/admin/status.ts';
import { listTimers } from '../../lib/engine/admin/timers.ts';
import { StateTable } from '../../lib/engine/state/state-table.ts';
import { CloudFormation, type DeployOptions, type Resource } from './cloudformation.ts';
import { Iam } from './iam.ts';
import { resourceKinds } from './kinds.ts';
import { bundledFunction } from './process.ts';
import { Provider } from './provider.ts';
import type { Json, Template } from './template.ts';

export interface Assembly {
  readonly template: Template;
  /** Holds the assets. */
  readonly directory: string;
}

/** Starts a rig that closes when the test ends, and fails the test if a role was denied anything. */
export async function startRig({ recurrence = 'never' }: LocalAwsOptions = {}): Promise<Rig> {
  const rig = new Rig(await LocalAws.start({ recurrence }));
  await rig.listen();
  onTestFinished(async () => {
    await rig.close();
    expect(rig.iam.denied).toEqual([]);
  });
  return rig;
}

/** Runs what CDK synthesised on the local AWS: the template's resources, bundles, state machine and roles. */
export class Rig {
  readonly iam = new Iam();
  readonly stack: CloudFormation;
  readonly provider: Provider;
  /** Every request that a Lambda made, and every line that one wrote. */
  readonly calls: AwsCall[] = [];
  readonly lines: Json[] = [];
  /** Hears each line as it is written, even from a Lambda that then never yields. */
  onLine?: (line: Json) => void;
  private readonly client: Aws;
  private directory = '';
  // CloudFormation speaks XML, which the local AWS does not.
  private readonly server = createServer((request, response) => {
    this.describeStacks(request).then(
      (xml) => response.end(xml),
      () =>
        response
          .writeHead(403)
          .end('<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>'),
    );
  });

  constructor(readonly aws: LocalAws) {
    this.client = new Aws(aws.clientConfig);
    const lambdas = new Map<string, Json>();
    const kinds = resourceKinds(aws, this.iam, lambdas, (props) =>
      bundledFunction(props, {
        folder: join(this.directory, `asset.${props.Code.S3Key.replace('.zip', '')}`),
        skew: aws.timeline.skew,
        cloudFormationEndpoint: `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`,
        onLine: (line) => {
          this.lines.push(line);
          this.onLine?.(line);
        },
      }),
    );
    this.provider = new Provider(aws, (token) => lambdas.get(token).Environment.Variables);
    this.stack = new CloudFormation((type) =>
      type.startsWith('Custom::')
        ? this.provider
        : (kinds[type] ?? expect.fail(`The rig does not know ${type}.`)),
    );
    aws.interceptors.add(async (call, proceed) => {
      if (call.caller) this.calls.push(call);
      await this.iam.authorise(call);
      return proceed();
    });
    this.authoriseServices();
  }

  async listen(): Promise<void> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  /** Gives the stack's final status. */
  deploy({ template, directory }: Assembly, options?: DeployOptions): Promise<string> {
    this.directory = directory;
    return this.stack.deploy(template, options);
  }

  /** The resource of this type whose logical id starts with `prefix`. */
  resource(type: string, prefix = ''): Resource {
    const matches = (each: Resource) => each.type.includes(type) && each.id.startsWith(prefix);
    return (
      [...this.stack.resources.values()].find(matches) ?? expect.fail(`The stack has no ${type} ${prefix}.`)
    );
  }

  /** A table by its construct's id, or one that is no part of the stack by its name. */
  table(id: string): SimulatedTable<Json> {
    const name = this.aws.dynamodb.tables.has(id) ? id : this.resource('DynamoDB', id).ref!;
    return new SimulatedTable(this.aws, name, () => scriptCodec);
  }

  /** The function's state table, which may have outlived its stack. */
  get state(): StateTable {
    const stateTable = [...this.aws.dynamodb.tables.keys()].find((name) => name.includes('State'))!;
    const clock = { ...systemClock, now: () => this.aws.timeline.now() };
    return new StateTable({ aws: this.client, clock, stateTable });
  }

  control = () => readControl(this.state);
  status = () => readStatus(this.state);
  timers = () => listTimers(this.state);
  failures = () => listFailures(this.state);

  /** What the handlers logged. */
  logs(): string[] {
    return this.lines.filter(({ source }) => source === 'handler').map(({ message }) => message);
  }

  /** The total that CloudWatch would extract from the logs. */
  metric(name: string): number {
    const declares = (line: Json) =>
      line._aws?.CloudWatchMetrics[0].Metrics.some(({ Name }) => Name === name);
    return this.lines.filter(declares).reduce((sum, line) => sum + line[name], 0);
  }

  /** What the CLI does. Gives the execution's status. */
  async command(kind: Command): Promise<string> {
    const { states } = this.aws;
    const machine = this.resource('Custom::TablewakeFunction').props.StateMachine;
    const { executionArn } = states.start(
      machine,
      `${kind}-${states.executions().length}`,
      JSON.stringify({ kind }),
    );
    return (await this.aws.until(states.ended(executionArn))).status;
  }

  async close(): Promise<void> {
    await this.aws.close();
    this.client.destroy();
    this.server.close().closeAllConnections();
  }

  /** Step Functions and the recurring schedule invoke Lambdas under roles too. Their events tell them apart. */
  private authoriseServices(): void {
    const { lambda, states, timeline } = this.aws;
    const invoke = lambda.invoke.bind(lambda);
    let machine = '';
    states.hooks.add((_state, _moment, { stateMachineArn }) => (machine = stateMachineArn));
    lambda.invoke = async (name, event: Json, generation) => {
      const scheduled =
        event.step === 'Sweep' && this.resource('Schedule', 'FnLifecycleSweep').props.Target.RoleArn;
      const executing =
        event.execution?.replace(/:execution:(.*):.*/, ':stateMachine:$1') ?? (event.round && machine);
      const role = scheduled || this.iam.roles.get(executing);
      if (role) await timeline.during(() => this.iam.demand(role, 'lambda:InvokeFunction', name));
      return invoke(name, event, generation);
    };
  }

  private async describeStacks(request: IncomingMessage): Promise<string> {
    const input = Object.fromEntries(new URLSearchParams(await text(request)));
    const caller = this.aws.lambda.callerOf(/Credential=(\w+)/.exec(request.headers.authorization!)![1]!);
    await this.iam.authorise({ service: 'cloudformation', action: input['Action']!, input, caller });
    const stacks = `<Stacks><member><StackStatus>${this.stack.status}</StackStatus></member></Stacks>`;
    return `<DescribeStacksResponse><DescribeStacksResult>${stacks}</DescribeStacksResult></DescribeStacksResponse>`;
  }
}
