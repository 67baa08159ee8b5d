import { Validations } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** Where the construct departs from cdk-nag's AwsSolutions rules, and why. */
const EXCEPTIONS = {
  runtime: {
    rule: 'L1',
    reason: 'The runtime is the one that tablewake is built for, and changes with its releases.',
  },
  indexes: {
    rule: 'IAM5',
    reason:
      'A template does not know the indexes of an imported table, and dynamodb:ListStreams takes no resource.',
  },
  generatedNames: {
    rule: 'IAM5',
    reason:
      "Lambda versions, executions and one-time schedules are named as they are made. Each wildcard stays within one function's own resource.",
  },
  vpc: { rule: 'IAM4', reason: "Lambda needs AWS's own policy to put a function in a VPC." },
  history: {
    rule: 'SF1',
    reason: "Step Functions keeps each execution's history, and every task logs from its Lambda.",
  },
  waiterLogs: { rule: 'SF1', reason: "The waiter's logs would hold the URL that answers CloudFormation." },
  tracing: {
    rule: 'SF2',
    reason: 'The state machine runs deploys, and is in the path of no request that X-Ray would trace.',
  },
  frameworkLogs: { rule: 'IAM4', reason: "CDK's Provider gives its own Lambdas the basic execution policy." },
  frameworkVersions: {
    rule: 'IAM5',
    reason: "CDK's Provider lets itself invoke every version of its handlers.",
  },
} as const;

/**
 * Tells cdk-nag that these exceptions hold for everything in `scope`. The scope must contain no policy that a user's
 * own grants are added to, or cdk-nag would excuse the user's wildcards too.
 */
export function acknowledge(scope: Construct, ...names: (keyof typeof EXCEPTIONS)[]): void {
  for (const name of names) {
    const { rule, reason } = EXCEPTIONS[name];
    Validations.of(scope).acknowledge({ id: `AwsSolutions-${rule}`, reason });
  }
}
