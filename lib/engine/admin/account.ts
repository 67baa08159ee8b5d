import {
  DescribeExecutionCommand,
  ListTagsForResourceCommand,
  paginateListStateMachines,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import type { Clock } from '../../core/clock.ts';
import { STATE_MACHINE_PREFIX, TAGS } from '../../core/spec/deployment.ts';
import { Aws, type AwsConfig } from '../../io/aws/aws.ts';
import { Requests } from '../../io/aws/requests.ts';
import { StateTable } from '../state/state-table.ts';
import { FunctionAdmin, type StateMachine } from './function-admin.ts';
import { poll } from './poll.ts';

/** A tag that only `dev` puts on a state machine: how many milliseconds its clock is ahead. */
export const CLOCK_TAG = 'tablewake:clock-ahead';

/** The engine retries for as long as a Lambda can wait. A person would rather hear what is wrong. */
const RETRIES = 3;

/** The configuration of an SDK client of any service. */
export interface ClientConfig extends Omit<AwsConfig, 'retryDelayMs'> {
  readonly logger: Record<'debug' | 'info' | 'warn' | 'error', () => void>;
  readonly requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: true };
}

/** A function that was found in an account, with the names of its resources. */
export interface DeployedFunction {
  readonly name: string;
  readonly admin: FunctionAdmin;
  readonly logGroup: string;
  readonly streamLambda: string;
  /** How far the clock of `tablewake dev` is ahead of this machine's, in milliseconds. */
  readonly clockAhead: number;
}

/**
 * Finds functions in one region of an AWS account, or in a running `dev`, which answers the same requests.
 * A function is known by the name of its state machine, whose tags name its other resources.
 */
export class Account {
  private constructor(
    readonly config: ClientConfig,
    readonly region: string,
    readonly clock: Clock,
    private readonly states: SFNClient,
    private readonly aws: Aws,
  ) {}

  /** Rejects if no region or no credentials can be found. */
  static async open(config: ClientConfig, clock: Clock): Promise<Account> {
    const states = new SFNClient(config);
    const region = await states.config.region();
    const credentials = await states.config.credentials();
    return new Account(config, region, clock, states, new Aws({ ...config, credentials }));
  }

  /** The ARN of each function's state machine, by the function's name and in the order of the names. */
  async stateMachines(): Promise<Map<string, string>> {
    const found: [name: string, arn: string][] = [];
    for await (const page of paginateListStateMachines({ client: this.states, pageSize: 1000 }, {})) {
      for (const { name, stateMachineArn } of page.stateMachines ?? []) {
        if (stateMachineArn && name?.startsWith(STATE_MACHINE_PREFIX))
          found.push([name.slice(STATE_MACHINE_PREFIX.length), stateMachineArn]);
      }
    }
    return new Map(found.sort(([a], [b]) => a.localeCompare(b)));
  }

  /** Undefined for a state machine that only has a name like ours. */
  async functionOf(name: string, stateMachineArn: string): Promise<DeployedFunction | undefined> {
    const { tags } = await this.states.send(new ListTagsForResourceCommand({ resourceArn: stateMachineArn }));
    const tag = (wanted: string): string | undefined => tags?.find(({ key }) => key === wanted)?.value;
    const stateTable = tag(TAGS.stateTable);
    const logGroup = tag(TAGS.logGroup);
    const streamLambda = tag(TAGS.streamLambda);
    if (!stateTable || !logGroup || !streamLambda) return undefined;

    const host = { aws: this.aws, clock: this.clock, stateTable };
    const state = new StateTable(host, new Requests(host, { retries: RETRIES }));
    const admin = new FunctionAdmin(state, this.stateMachine(stateMachineArn), this.clock);
    return { name, admin, logGroup, streamLambda, clockAhead: Number(tag(CLOCK_TAG) ?? 0) };
  }

  private stateMachine(stateMachineArn: string): StateMachine {
    const { states, clock } = this;
    return {
      async start(name, request) {
        const input = JSON.stringify(request);
        const { executionArn } = await states.send(
          new StartExecutionCommand({ stateMachineArn, name, input }),
        );
        return executionArn!;
      },
      ended: (executionArn, onPoll) =>
        poll(clock, async () => {
          const execution = await states.send(new DescribeExecutionCommand({ executionArn }));
          if (execution.status !== 'RUNNING') return execution;
          await onPoll?.();
          return undefined;
        }),
    };
  }
}
