import { Validations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** Where the construct departs from cdk-nag's AwsSolutions rules, and why. */
const EXCEPTIONS = {
  runtime: ['L1', 'The runtime is the one that tablewake is built for, and changes with its releases.'],
  indexes: [
    'IAM5',
    'A template does not know the indexes of an imported table, and dynamodb:ListStreams takes no resource.',
  ],
  generatedNames: [
    'IAM5',
    "Lambda versions, executions and one-time schedules are named as they are made. Each wildcard stays within one function's own resource.",
  ],
  vpc: ['IAM4', "Lambda needs AWS's own policy to put a function in a VPC."],
  history: ['SF1', "Step Functions keeps each execution's history, and every task logs from its Lambda."],
  waiterLogs: ['SF1', "The waiter's logs would hold the URL that answers CloudFormation."],
  tracing: [
    'SF2',
    'The state machine runs deploys, and is in the path of no request that X-Ray would trace.',
  ],
  frameworkLogs: ['IAM4', "CDK's Provider gives its own Lambdas the basic execution policy."],
  frameworkVersions: ['IAM5', "CDK's Provider lets itself invoke every version of its handlers."],
} as const;

/** `scope` must hold nothing that a user's grants can widen, or their wildcards would be excused too. */
export function acknowledge(scope: Construct, ...names: (keyof typeof EXCEPTIONS)[]): void {
  for (const [rule, reason] of names.map((name) => EXCEPTIONS[name]))
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
}
