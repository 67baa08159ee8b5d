import { CustomResource, Stack, Token, type CfnResource } from 'aws-cdk-lib';
import { Alias, EventSourceMapping, StartingPosition } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { relative, sep } from 'node:path';
import type { FunctionProperties } from '../lib/engine/lifecycle/stack/events.ts';
import { ALIAS, DEV_METADATA, RESOURCE_TYPES, type DevMetadata } from '../lib/core/spec/deployment.ts';
import { DEFAULT_BATCH_SIZE } from '../lib/core/spec/settings.ts';
import { EXPORTED, type ExportedProps } from './couchbase.ts';
import type { Lifecycle } from './lifecycle.ts';
import { StackProvider } from './provider.ts';
import type { Parts, Workers } from './workers.ts';

/**
 * The custom resource that takes a revision through the gate, and what must wait for it.
 *
 *   tables, roles, policies, versions, state machine ► gate ► aliases ► stream mapping
 *
 * Deletion runs from right to left, so the gate's Delete still has all that it needs.
 */
export function createGate(
  scope: Construct,
  { props, spec }: Parts,
  workers: Workers,
  lifecycle: Lifecycle,
): void {
  const stack = Stack.of(scope);
  const provider = StackProvider.of(scope);
  const policy = provider.allowToRun(scope, lifecycle.machine);
  // CloudFormation turns numbers and booleans in properties into strings, and leaves JSON text alone.
  const properties: FunctionProperties = {
    StateMachine: lifecycle.machine.stateMachineArn,
    Spec: stack.toJsonString(spec),
    Wiring: stack.toJsonString(lifecycle.wiring),
  };
  const gate = new CustomResource(scope, 'Gate', {
    serviceToken: provider.serviceToken,
    resourceType: RESOURCE_TYPES.function,
    properties,
  });
  const [stream, timer] = [workers.lambdas.stream.currentVersion, workers.lambdas.timer.currentVersion];
  gate.node.addDependency(policy, workers, lifecycle);
  (gate.node.defaultChild as CfnResource).addMetadata(DEV_METADATA, devMetadata(stack, props));

  const target = new Alias(scope, 'StreamAlias', { aliasName: ALIAS, version: stream });
  for (const alias of [target, new Alias(scope, 'TimerAlias', { aliasName: ALIAS, version: timer })])
    alias.node.addDependency(gate);
  new EventSourceMapping(scope, 'Mapping', {
    target,
    eventSourceArn: spec.source.streamArn,
    // The engine applies the feed boundary. A change of position would replace the mapping, and LATEST loses records.
    startingPosition: StartingPosition.TRIM_HORIZON,
    reportBatchItemFailures: true,
    batchSize: props.batchSize ?? DEFAULT_BATCH_SIZE,
    maxBatchingWindow: props.maxBatchingWindow,
    parallelizationFactor: props.parallelizationFactor,
    filters: props.filters?.slice(),
  }).node.addDependency(gate);
}

function devMetadata(stack: Stack, props: ExportedProps): DevMetadata {
  const { entry, environment, batchSize, [EXPORTED]: exported } = props;
  // CloudFormation resolves references in metadata and masks nothing there. `dev` deploys no template.
  const isShown = ([, value]: [string, string]): boolean =>
    !stack.bundlingRequired || !(Token.isUnresolved(value) || value.includes('{{resolve:'));
  return {
    entry: relative('.', entry).replaceAll(sep, '/'),
    function: exported?.name,
    environment: environment && Object.fromEntries(Object.entries(environment).filter(isShown)),
    batchSize: batchSize ?? DEFAULT_BATCH_SIZE,
  };
}
