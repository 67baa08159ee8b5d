import { CustomResource, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import { digest } from '../lib/core/items/content.ts';
import { stringify } from '../lib/core/items/json.ts';
import { RESOURCE_TYPES } from '../lib/core/spec/deployment.ts';
import { StackProvider } from './provider.ts';

/**
 * Identifies the code together with its environment, so that a Lambda version with an older environment
 * refuses work as one with older code does. Values known only at deploy time are digested then.
 */
export function fingerprint(
  scope: Construct,
  codeId: string,
  environment: Readonly<Record<string, string>> = {},
): string {
  const stack = Stack.of(scope);
  const known: Record<string, unknown> = {};
  const late: Record<string, string> = {};
  for (const [name, value] of Object.entries(environment)) {
    if (name.startsWith('TABLEWAKE_'))
      throw new UserError(
        `The environment variable ${name} starts with TABLEWAKE_, which is reserved. Rename it.`,
      );
    if (typeof value !== 'string') throw new UserError(`The environment variable ${name} must be a string.`);
    const resolved: unknown = stack.resolve(value);
    // CloudFormation does not resolve secrets for a custom resource, so only the reference counts.
    if (namesSecret(resolved)) known[name] = resolved;
    else if (Token.isUnresolved(value) || value.includes('{{resolve:')) late[name] = value;
    else known[name] = value;
  }
  const early =
    Object.keys(known).length > 0 ? digest(codeId + stringify(known, { sortKeys: true })) : codeId;
  if (Object.keys(late).length === 0) return early;
  const { ref } = new CustomResource(scope, 'Environment', {
    serviceToken: StackProvider.of(scope).serviceToken,
    resourceType: RESOURCE_TYPES.digest,
    properties: { Values: late },
  });
  return `${early}.${ref}`;
}

/** Whether a part of a template holds a dynamic reference to a secret's value. */
export function namesSecret(resolved: unknown): boolean {
  return /\{\{resolve:(secretsmanager|ssm-secure):/.test(JSON.stringify(resolved));
}
