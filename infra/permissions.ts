import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { ILogGroup } from 'aws-cdk-lib/aws-logs';
import type { Construct } from 'constructs';
import { DUE_INDEX } from '../lib/engine/state/rows.ts';

const ACTIONS = {
  describe: ['DescribeTable', 'DescribeTimeToLive'],
  get: ['GetItem', 'BatchGetItem'],
  query: ['Query'],
  scan: ['Scan'],
  write: ['PutItem', 'UpdateItem', 'DeleteItem', 'BatchWriteItem'],
  check: ['ConditionCheckItem'],
};

export type Access = keyof typeof ACTIONS;

/** Allows only the actions that the engine sends, which are fewer than CDK's own grants would allow. */
export function grantTable(role: Role, table: ITable, access: readonly Access[]): void {
  const actions = access.flatMap((each) => ACTIONS[each]).map((action) => `dynamodb:${action}`);
  role.addToPrincipalPolicy(allow(actions, [table.tableArn]));
  // DynamoDB decrypts the table's key on the caller's behalf, for reads and writes alike.
  table.encryptionKey?.grant(role, 'kms:Decrypt', 'kms:DescribeKey');
  if (access.includes('write')) table.encryptionKey?.grant(role, 'kms:Encrypt', 'kms:GenerateDataKey');
}

export function grantStateTable(role: Role, table: ITable): void {
  grantTable(role, table, ['get', 'query', 'scan', 'write']);
  role.addToPrincipalPolicy(allow(['dynamodb:Query'], [`${table.tableArn}/index/${DUE_INDEX.name}`]));
}

/** A role for a Lambda. Unlike the default role, it can write only to the given log group. */
export function lambdaRole(scope: Construct, id: string, logGroup: ILogGroup): Role {
  const role = new Role(scope, id, { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
  logGroup.grantWrite(role);
  return role;
}

export function allow(
  actions: string[],
  resources: string[],
  conditions?: Record<string, unknown>,
): PolicyStatement {
  return new PolicyStatement({ actions, resources, conditions });
}
