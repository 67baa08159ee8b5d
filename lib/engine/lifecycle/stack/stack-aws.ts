import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import {
  DescribeExecutionCommand,
  paginateListExecutions,
  SFNClient,
  StartExecutionCommand,
  StopExecutionCommand,
  type DescribeExecutionOutput,
} from '@aws-sdk/client-sfn';
import { REQUEST_TIMEOUT_MS } from '../../../io/aws/dynamo-client.ts';
import type { Request } from '../../../core/spec/request.ts';
import { executionArn } from '../start.ts';

export type ExecutionSummary = Pick<
  DescribeExecutionOutput,
  'status' | 'input' | 'output' | 'error' | 'cause'
>;

/** Every request that the custom resource makes to AWS. */
export class StackAws {
  private readonly config = {
    requestHandler: { requestTimeout: REQUEST_TIMEOUT_MS, throwOnRequestTimeout: true },
  };
  private readonly states = new SFNClient(this.config);
  private readonly stacks = new CloudFormationClient(this.config);

  /** An event does not say so itself. */
  async isRollingBack(StackName: string): Promise<boolean> {
    const { Stacks } = await this.stacks.send(new DescribeStacksCommand({ StackName }));
    return Stacks![0]!.StackStatus!.includes('ROLLBACK');
  }

  describe(machine: string, name: string): Promise<ExecutionSummary | undefined> {
    return this.states
      .send(new DescribeExecutionCommand({ executionArn: executionArn(machine, name) }))
      .catch(unless('ExecutionDoesNotExist'));
  }

  async start(stateMachineArn: string, name: string, request: Request): Promise<void> {
    const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(request) });
    await this.states.send(command).catch(unless('ExecutionAlreadyExists'));
  }

  /** Stops the running executions whose name is `doomed`. */
  async stop(stateMachineArn: string, doomed: (name: string) => boolean, cause: string): Promise<void> {
    const pages = paginateListExecutions(
      { client: this.states },
      { stateMachineArn, statusFilter: 'RUNNING' },
    );
    for await (const { executions = [] } of pages) {
      for (const each of executions)
        if (doomed(each.name!))
          await this.states.send(new StopExecutionCommand({ executionArn: each.executionArn, cause }));
    }
  }
}

function unless(name: string): (error: Error) => undefined {
  return (error) => {
    if (error.name !== name) throw error;
    return undefined;
  };
}
