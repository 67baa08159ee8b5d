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
import { ignoreAwsError } from '../../../io/aws/error-codes.ts';
import type { Request } from '../../../core/spec/request.ts';
import { executionArn } from '../executions.ts';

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

  /** CloudFormation's event does not say whether it is part of a rollback, so the stack has to be asked. */
  async isRollingBack(StackName: string): Promise<boolean> {
    const { Stacks } = await this.stacks.send(new DescribeStacksCommand({ StackName }));
    const status = Stacks?.[0]?.StackStatus;
    if (status === undefined) throw new Error(`CloudFormation gave no status for the stack ${StackName}.`);
    return status.includes('ROLLBACK');
  }

  describe(machine: string, name: string): Promise<ExecutionSummary | undefined> {
    return this.states
      .send(new DescribeExecutionCommand({ executionArn: executionArn(machine, name) }))
      .catch(ignoreAwsError('ExecutionDoesNotExist'));
  }

  async start(stateMachineArn: string, name: string, request: Request): Promise<void> {
    const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(request) });
    await this.states.send(command).catch(ignoreAwsError('ExecutionAlreadyExists'));
  }

  /** Stops each running execution whose name matches. */
  async stop(stateMachineArn: string, matches: (name: string) => boolean, cause: string): Promise<void> {
    const pages = paginateListExecutions(
      { client: this.states },
      { stateMachineArn, statusFilter: 'RUNNING' },
    );
    for await (const { executions = [] } of pages) {
      for (const { name, executionArn } of executions) {
        if (name !== undefined && matches(name))
          await this.states.send(new StopExecutionCommand({ executionArn, cause }));
      }
    }
  }
}
