import { CustomResource, Stack, type CfnResource } from 'aws-cdk-lib';
import { Alias, EventSourceMapping, StartingPosition } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { relative, sep } from 'node:path';
import type { FunctionProperties } from '../lib/engine/lifecycle/stack/events.ts';
import { ALIAS, DEV_METADATA, RESOURCE_TYPES, type DevMetadata } from '../lib/core/spec/deployment.ts';
import { DEFAULT_BATCH_SIZE } from '../lib/core/spec/settings.ts';
import { EXPORTED, type ExportedProps } from './couchbase.ts';
import { isDeployTimeValue } from './fingerprint.ts';
import type { Lifecycle } from './lifecycle.ts';
import { StackProvider } from './provider.ts';
import type { Parts, Workers } from './workers.ts';

/**
 * Creates the custom resource that takes a revision through the gate, and the resources that must wait for it.
 *
 *   tables, roles, policies, versions, state machine ► gate ► aliases ► stream mapping
 *
 * CloudFormation creates them from left to right. It deletes them from right to left, so the gate's Delete still has
 * all that it needs.
 */
export function createGate(scope: Construct, parts: Parts, workers: Workers, lifecycle: Lifecycle): void {
  const gate = createGateResource(scope, parts, workers, lifecycle);
  const { stream, timer } = workers.lambdas;
  const streamAlias = new Alias(scope, 'StreamAlias', { aliasName: ALIAS, version: stream.currentVersion });
  const timerAlias = new Alias(scope, 'TimerAlias', { aliasName: ALIAS, version: timer.currentVersion });
  const mapping = createMapping(scope, parts, streamAlias);
  for (const waiting of [streamAlias, timerAlias, mapping]) waiting.node.addDependency(gate);
}

function createGateResource(
  scope: Construct,
  { props, plan }: Parts,
  workers: Workers,
  lifecycle: Lifecycle,
): CustomResource {
  const stack = Stack.of(scope);
  const provider = StackProvider.of(scope);
  const policy = provider.allowToRun(scope, lifecycle.machine);
  // CloudFormation turns numbers and booleans in properties into strings, and leaves JSON text alone.
  const properties: FunctionProperties = {
    StateMachine: lifecycle.machine.stateMachineArn,
    Spec: stack.toJsonString(plan.spec),
    Wiring: stack.toJsonString(lifecycle.wiring),
  };
  const gate = new CustomResource(scope, 'Gate', {
    serviceToken: provider.serviceToken,
    resourceType: RESOURCE_TYPES.function,
    properties,
  });
  gate.node.addDependency(policy, workers, lifecycle);
  (gate.node.defaultChild as CfnResource).addMetadata(DEV_METADATA, devMetadata(stack, props));
  return gate;
}

function createMapping(scope: Construct, { props, plan }: Parts, target: Alias): EventSourceMapping {
  return new EventSourceMapping(scope, 'Mapping', {
    target,
    eventSourceArn: plan.spec.source.streamArn,
    // The engine applies the feed boundary. A change of position would replace the mapping, and LATEST loses records.
    startingPosition: StartingPosition.TRIM_HORIZON,
    reportBatchItemFailures: true,
    batchSize: props.batchSize ?? DEFAULT_BATCH_SIZE,
    maxBatchingWindow: props.maxBatchingWindow,
    parallelizationFactor: props.parallelizationFactor,
    filters: props.filters?.slice(),
  });
}

function devMetadata(stack: Stack, props: ExportedProps): DevMetadata {
  const { entry, environment, batchSize, [EXPORTED]: exported } = props;
  return {
    entry: relative('.', entry).replaceAll(sep, '/'),
    function: exported?.name,
    environment: environment && variablesForMetadata(stack, environment),
    batchSize: batchSize ?? DEFAULT_BATCH_SIZE,
  };
}

/**
 * CloudFormation resolves references in metadata and masks nothing there, so a template that may be deployed leaves
 * deploy-time values out. `dev` synthesises without bundling and never deploys, so its template can have them all.
 */
function variablesForMetadata(
  stack: Stack,
  environment: Readonly<Record<string, string>>,
): Record<string, string> {
  const shown = Object.entries(environment).filter(
    ([, value]) => !stack.bundlingRequired || !isDeployTimeValue(value),
  );
  return Object.fromEntries(shown);
}
