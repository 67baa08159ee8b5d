import { CustomResource, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import { RESOURCE_TYPES } from '../lib/core/spec/deployment.ts';
import { codeIdWithEnvironment } from '../lib/tooling/load/build-spec.ts';
import { StackProvider } from './provider.ts';

/**
 * The spec's `code`, which identifies the code together with its environment variables. Some of their values are
 * known only at deploy time. A custom resource digests those then, and its id becomes the second part of the result.
 */
export function fingerprint(
  scope: Construct,
  codeId: string,
  environment: Readonly<Record<string, string>> = {},
): string {
  const knownNow: Record<string, unknown> = {};
  const knownAtDeploy: Record<string, string> = {};
  for (const [name, value] of Object.entries(environment)) {
    checkVariable(name, value);
    const resolved: unknown = Stack.of(scope).resolve(value);
    // CloudFormation does not resolve secrets for a custom resource, so only the reference to a secret counts.
    if (namesSecret(resolved)) knownNow[name] = resolved;
    else if (isDeployTimeValue(value)) knownAtDeploy[name] = value;
    else knownNow[name] = value;
  }

  const synthId = codeIdWithEnvironment(codeId, knownNow);
  if (Object.keys(knownAtDeploy).length === 0) return synthId;
  const deployDigest = new CustomResource(scope, 'Environment', {
    serviceToken: StackProvider.of(scope).serviceToken,
    resourceType: RESOURCE_TYPES.digest,
    properties: { Values: knownAtDeploy },
  });
  return `${synthId}.${deployDigest.ref}`;
}

/** Whether a text holds a CDK token or a dynamic reference, which CloudFormation replaces as it deploys. */
export function isDeployTimeValue(value: string): boolean {
  return Token.isUnresolved(value) || value.includes('{{resolve:');
}

/** Whether a part of a template holds a dynamic reference to a secret's value. */
export function namesSecret(resolved: unknown): boolean {
  return /\{\{resolve:(secretsmanager|ssm-secure):/.test(JSON.stringify(resolved));
}

function checkVariable(name: string, value: unknown): void {
  if (name.startsWith('TABLEWAKE_'))
    throw new UserError(
      `The environment variable ${name} starts with TABLEWAKE_, which is reserved. Rename it.`,
    );
  if (typeof value !== 'string') throw new UserError(`The environment variable ${name} must be a string.`);
}
