import { LambdaClient, ListEventSourceMappingsCommand } from '@aws-sdk/client-lambda';
import { ALIAS } from '../../core/spec/deployment.ts';
import type { Account, DeployedFunction } from './account.ts';

/** The event source mapping that hands the stream to a function, as Lambda describes it. */
export interface MappingStatus {
  readonly id?: string;
  readonly state?: string;
  readonly lastResult?: string;
}

/** Undefined until the function's stack has made its mapping. */
export async function readMapping(
  account: Account,
  fn: DeployedFunction,
): Promise<MappingStatus | undefined> {
  const command = new ListEventSourceMappingsCommand({ FunctionName: `${fn.streamLambda}:${ALIAS}` });
  try {
    const { EventSourceMappings: [found] = [] } = await new LambdaClient(account.config).send(command);
    return found && { id: found.UUID, state: found.State, lastResult: found.LastProcessingResult };
  } catch (error) {
    if ((error as Error).name === 'ResourceNotFoundException') return undefined;
    throw error;
  }
}
