import { ArnFormat, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { Policy, type Role } from 'aws-cdk-lib/aws-iam';
import { Architecture, Function as Lambda } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { StateMachine } from 'aws-cdk-lib/aws-stepfunctions';
import { Provider } from 'aws-cdk-lib/custom-resources';
import { Construct } from 'constructs';
import { engineAsset, LAMBDA_RUNTIME } from './assets.ts';
import { acknowledge } from './exceptions.ts';
import { allow, lambdaRole } from './permissions.ts';

const ID = 'TablewakeProvider';

/** The custom resource provider that all the functions of one stack share. */
export class StackProvider extends Construct {
  static of(scope: Construct): StackProvider {
    const stack = Stack.of(scope);
    const existing = stack.node.tryFindChild(ID) as StackProvider | undefined;
    return existing ?? new StackProvider(stack, ID);
  }

  readonly serviceToken: string;
  private readonly role: Role;

  private constructor(stack: Stack, id: string) {
    super(stack, id);
    const logGroup = new LogGroup(this, 'Logs', {
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    this.role = lambdaRole(this, 'Role', logGroup);
    this.role.addToPrincipalPolicy(allow(['cloudformation:DescribeStacks'], [stack.stackId]));
    const code = engineAsset('provider');
    const handler = (id: string, name: string): Lambda =>
      new Lambda(this, id, {
        code,
        handler: `index.${name}`,
        runtime: LAMBDA_RUNTIME,
        architecture: Architecture.ARM_64,
        memorySize: 256,
        timeout: Duration.minutes(2),
        role: this.role,
        logGroup,
      });
    const framework = new Provider(this, 'Framework', {
      onEventHandler: handler('OnEvent', 'onEvent'),
      isCompleteHandler: handler('IsComplete', 'isComplete'),
      queryInterval: Duration.seconds(5),
      totalTimeout: Duration.hours(1),
      disableWaiterStateMachineLogging: true,
      logGroup,
    });
    this.serviceToken = framework.serviceToken;
    acknowledge(this, 'runtime');
    acknowledge(framework, 'frameworkLogs', 'frameworkVersions', 'waiterLogs', 'tracing');
  }

  /**
   * Lets the provider run one function's state machine, by a policy that belongs to that function. When a function is
   * removed, CloudFormation first updates the stack and only then sends the Delete. A shared policy would by then
   * have lost these statements.
   */
  allowToRun(scope: Construct, machine: StateMachine): Policy {
    const policy = new Policy(scope, 'ProviderPolicy', {
      roles: [this.role],
      statements: [
        allow(['states:StartExecution', 'states:ListExecutions'], [machine.stateMachineArn]),
        allow(['states:DescribeExecution', 'states:StopExecution'], [executionsOf(machine)]),
      ],
    });
    acknowledge(policy, 'generatedNames');
    return policy;
  }
}

export function executionsOf(machine: StateMachine): string {
  return Stack.of(machine).formatArn({
    service: 'states',
    resource: 'execution',
    resourceName: `${machine.stateMachineName}:*`,
    arnFormat: ArnFormat.COLON_RESOURCE_NAME,
  });
}
