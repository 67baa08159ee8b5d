import { digest } from '../lib/core/items/content.ts';
import { RESOURCE_TYPES } from '../lib/core/spec/deployment.ts';
import { deployFailure } from '../lib/engine/lifecycle/stack/deploy-failure.ts';
import type { Accepted, StackEvent } from '../lib/engine/lifecycle/stack/events.ts';
import { StackAws } from '../lib/engine/lifecycle/stack/stack-aws.ts';
import { StackRequest } from '../lib/engine/lifecycle/stack/stack-request.ts';
import { lambda } from './middleware.ts';
import { JsonTelemetry } from './telemetry.ts';

// The two Lambdas behind CDK's Provider. They serve both of the custom resources in `RESOURCE_TYPES`.

const aws = new StackAws();
const telemetry = new JsonTelemetry('provider');

export const onEvent = lambda(telemetry, async (event: StackEvent<unknown>) => {
  if (event.ResourceType === RESOURCE_TYPES.function)
    return new StackRequest(aws, event as StackEvent).accept(Date.now());
  return { PhysicalResourceId: event.RequestType === 'Delete' ? event.PhysicalResourceId : digestOf(event) };
});

export const isComplete = lambda(telemetry, async (event: StackEvent & Accepted) => {
  if (event.ResourceType !== RESOURCE_TYPES.function) return { IsComplete: true };
  const verdict = await new StackRequest(aws, event).check(Date.now() - event.AcceptedAt);
  if (!verdict) return { IsComplete: false };
  if (!verdict.ok) throw deployFailure(verdict.message);
  telemetry.report('info', verdict.message, {
    request: event.RequestType,
    stateMachine: event.ResourceProperties.StateMachine,
  });
  return { IsComplete: true };
});

/** The id of a digest resource. A value may be a secret, so the stack's id is used as a salt. */
function digestOf({ StackId, ResourceProperties }: StackEvent<unknown>): string {
  const { Values } = ResourceProperties as { Values: Record<string, string> };
  const names = Object.keys(Values).sort();
  const entries = names.map((name) => [name, Values[name]]);
  return digest(JSON.stringify([StackId, entries]));
}
