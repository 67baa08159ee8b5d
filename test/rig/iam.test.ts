import { expect, test } from 'vitest';
import { arn, type Json } from '../../lib/local/aws/protocol.ts';
import { Iam } from './iam.ts';

const ROLE = arn('iam', 'role/worker');

function authorise(allowed: string[], action: string, TransactItems: Json[]): Promise<void> {
  const iam = new Iam();
  const Statement = [{ Effect: 'Allow', Action: allowed, Resource: arn('dynamodb', 'table/mine') }];
  iam.policies.set('policy', { roles: [ROLE], document: { Version: '2012-10-17', Statement } });
  iam.roles.set('lambda', ROLE);
  const caller = { lambda: 'lambda', generation: 0, kill: () => undefined };
  return iam.authorise({ service: 'dynamodb', action, input: { TransactItems }, caller });
}

test.each([
  ['Put', 'dynamodb:PutItem', 'TransactWriteItems'],
  ['Update', 'dynamodb:UpdateItem', 'TransactWriteItems'],
  ['Delete', 'dynamodb:DeleteItem', 'TransactWriteItems'],
  ['ConditionCheck', 'dynamodb:ConditionCheckItem', 'TransactWriteItems'],
  ['Get', 'dynamodb:GetItem', 'TransactGetItems'],
])("the rig's IAM lets a transaction's %s through by %s on its own table", async (kind, needed, action) => {
  const mine = { [kind]: { TableName: 'mine' } };
  const theirs = { [kind]: { TableName: 'theirs' } };
  await expect(authorise([needed], action, [mine])).resolves.toBeUndefined();
  await expect(authorise([needed], action, [mine, theirs])).rejects.toThrow(/table\/theirs$/);
  await expect(authorise(['dynamodb:Batch*'], action, [mine])).rejects.toThrow(needed);
});
