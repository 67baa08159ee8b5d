import { runSimulation } from '@cloud-copilot/iam-simulate';
import { ACCOUNT, arn, AwsError, type AwsCall } from '../../lib/local/aws/protocol.ts';
import type { Json } from './template.ts';

const TRANSACTION_ACTIONS = {
  Put: 'dynamodb:PutItem',
  Update: 'dynamodb:UpdateItem',
  Delete: 'dynamodb:DeleteItem',
  ConditionCheck: 'dynamodb:ConditionCheckItem',
  Get: 'dynamodb:GetItem',
};

const verdicts = new Map<string, Promise<boolean>>();

/** The stack's roles, with the policies that they have at this moment. iam-simulate judges every request. */
export class Iam {
  readonly policies = new Map<string, { roles: string[]; document: Json }>();
  /** The role of each Lambda, version and state machine. */
  readonly roles = new Map<string, string>();
  readonly allowed = new Set<string>();
  readonly denied: string[] = [];

  allows(role: string, action: string, resource: string, contextVariables = {}): Promise<boolean> {
    const identityPolicies = [...this.policies]
      .filter(([, { roles }]) => roles.includes(role))
      .map(([name, { document }]) => ({ name, policy: document }));
    const request = { principal: role, action, resource: { resource, accountId: ACCOUNT }, contextVariables };
    const simulation = { identityPolicies, request, serviceControlPolicies: [], resourceControlPolicies: [] };
    const key = JSON.stringify(simulation);
    if (!verdicts.has(key)) verdicts.set(key, judge(simulation));
    return verdicts.get(key)!;
  }

  async demand(role: string, action: string, resource: string, context = {}): Promise<void> {
    if (await this.allows(role, action, resource, context)) return void this.allowed.add(action);
    const message = `${role} is not authorized to perform: ${action} on resource: ${resource}`;
    this.denied.push(message);
    throw new AwsError('AccessDeniedException', message);
  }

  /** Lets a Lambda's request through only if its role allows it. */
  async authorise({ service, action, input, caller }: AwsCall): Promise<void> {
    if (!caller) return;
    const role = this.roles.get(caller.lambda)!;
    if (service === 'dynamodb' && action.startsWith('Transact'))
      return this.authoriseTransaction(role, action, input);
    for (const resource of resourcesOf(service, input))
      await this.demand(role, `${service}:${action}`, resource);
    if (action !== 'CreateSchedule') return;
    const { RoleArn, Arn } = input['Target'] as Json;
    await this.demand(role, 'iam:PassRole', RoleArn, { 'iam:PassedToService': 'scheduler.amazonaws.com' });
    await this.demand(RoleArn, 'lambda:InvokeFunction', Arn);
  }

  /** IAM has no action for a transaction as a whole. Each of its actions is judged on its own table. */
  private async authoriseTransaction(role: string, operation: string, input: Json): Promise<void> {
    const context = { 'dynamodb:EnclosingOperation': operation };
    for (const entry of input.TransactItems ?? []) {
      for (const [kind, action] of Object.entries(TRANSACTION_ACTIONS)) {
        if (!entry[kind]) continue;
        await this.demand(role, action, arn('dynamodb', `table/${entry[kind].TableName}`), context);
      }
    }
  }
}

async function judge(simulation: Json): Promise<boolean> {
  const result: Json = await runSimulation(simulation, {});
  if (result.errors)
    throw new Error(`iam-simulate could not judge ${JSON.stringify([simulation.request, result.errors])}`);
  return result.overallResult === 'Allowed';
}

function resourcesOf(service: string, input: Json): string[] {
  if (service === 'dynamodb') {
    const tables = input.RequestItems ? Object.keys(input.RequestItems) : [input.TableName];
    return tables.map((name) =>
      arn(service, `table/${name}${input.IndexName ? `/index/${input.IndexName}` : ''}`),
    );
  }
  if (service === 'scheduler') return [arn(service, `schedule/${input.GroupName}/${input.Name}`)];
  return [
    input.FunctionName ?? input.executionArn ?? input.stateMachineArn ?? input.SecretId ?? input.StackName,
  ];
}
