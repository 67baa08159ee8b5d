import type { LambdaClient } from '@aws-sdk/client-lambda';
import type { CreateScheduleInput, SchedulerClient } from '@aws-sdk/client-scheduler';
import type { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { SFNClient } from '@aws-sdk/client-sfn';
import { REQUEST_TIMEOUT_MS, type DynamoClient } from './dynamo-client.ts';
import { ignoreAwsError } from './error-codes.ts';
import { WireClient } from './wire-client.ts';

/** The SDK takes whatever is left out here from the environment. */
export interface AwsConfig {
  readonly endpoint?: string;
  readonly region?: string;
  readonly profile?: string;
  readonly credentials?: { readonly accessKeyId: string; readonly secretAccessKey: string };
  /** The first wait between retries, which then doubles. */
  readonly retryDelayMs?: number;
}

const DEFAULT_RETRY_DELAY_MS = 25;

/**
 * Every request that the engine makes to AWS. Each is sent once, and `Requests` does the retrying.
 *
 * Clients other than DynamoDB's load on first use, so a cold start pays only for what the function needs. They load
 * through the files in `clients/`, because a bundler keeps all of a package that is imported dynamically, but only
 * the names that such a file exports.
 */
export class Aws {
  readonly dynamo: DynamoClient;
  readonly retryDelayMs: number;
  private readonly config;
  private lambda?: LambdaClient;
  private scheduler?: SchedulerClient;
  private secrets?: SecretsManagerClient;
  private states?: SFNClient;

  constructor({ retryDelayMs = DEFAULT_RETRY_DELAY_MS, ...config }: AwsConfig = {}) {
    const agent = { keepAlive: true, maxSockets: Infinity };
    const requestHandler = {
      requestTimeout: REQUEST_TIMEOUT_MS,
      throwOnRequestTimeout: true,
      httpAgent: agent,
      httpsAgent: agent,
    };
    this.config = { ...config, maxAttempts: 1, requestHandler };
    this.retryDelayMs = retryDelayMs;
    this.dynamo = new WireClient(this.config);
  }

  /** A schedule that exists already counts as created. */
  async createSchedule(schedule: CreateScheduleInput): Promise<void> {
    const { SchedulerClient, CreateScheduleCommand } = await import('./clients/scheduler.ts');
    this.scheduler ??= new SchedulerClient(this.config);
    await this.scheduler.send(new CreateScheduleCommand(schedule)).catch(ignoreAwsError('ConflictException'));
  }

  /** Invokes a Lambda without waiting for it. */
  async invoke(FunctionName: string, event: object): Promise<void> {
    const { LambdaClient, InvokeCommand } = await import('./clients/lambda.ts');
    this.lambda ??= new LambdaClient(this.config);
    await this.lambda.send(
      new InvokeCommand({ FunctionName, InvocationType: 'Event', Payload: JSON.stringify(event) }),
    );
  }

  async secret(SecretId: string): Promise<string> {
    const { SecretsManagerClient, GetSecretValueCommand } = await import('./clients/secrets.ts');
    this.secrets ??= new SecretsManagerClient(this.config);
    const { SecretString, SecretBinary } = await this.secrets.send(new GetSecretValueCommand({ SecretId }));
    return SecretString ?? new TextDecoder().decode(SecretBinary);
  }

  /** An execution with this name, running or ended, counts as started. */
  async startExecution(stateMachineArn: string, name: string, input: object): Promise<void> {
    const { SFNClient, StartExecutionCommand } = await import('./clients/states.ts');
    this.states ??= new SFNClient(this.config);
    const command = new StartExecutionCommand({ stateMachineArn, name, input: JSON.stringify(input) });
    await this.states.send(command).catch(ignoreAwsError('ExecutionAlreadyExists'));
  }

  async isRunning(executionArn: string): Promise<boolean> {
    const { SFNClient, DescribeExecutionCommand } = await import('./clients/states.ts');
    this.states ??= new SFNClient(this.config);
    const command = new DescribeExecutionCommand({ executionArn });
    const execution = await this.states.send(command).catch(ignoreAwsError('ExecutionDoesNotExist'));
    return execution?.status === 'RUNNING';
  }

  destroy(): void {
    for (const client of [this.dynamo, this.lambda, this.scheduler, this.secrets, this.states])
      client?.destroy();
  }
}
