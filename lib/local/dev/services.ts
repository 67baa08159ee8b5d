import { getOwn } from '../../core/items/item.ts';
import { ALIAS, STATE_MACHINE_PREFIX, TAGS } from '../../core/spec/deployment.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import { AwsError, unsupported } from '../aws/protocol.ts';
import type { Execution } from '../aws/step-functions.ts';
import type { DevFunction } from './dev-function.ts';
import { CLOCK_TAG } from '../../engine/admin/account.ts';

type Actions = Record<string, (input: never) => unknown>;

/** Teaches the stand-ins the requests that commands such as `status` make, so that those work on `dev` unchanged. */
export function serveOperators(aws: LocalAws, functions: readonly DevFunction[]): void {
  const find = (matches: (fn: DevFunction) => boolean): DevFunction => {
    const found = functions.find(matches);
    if (found) return found;
    throw new AwsError('ResourceNotFoundException', 'No function of "tablewake dev" has this resource.', 404);
  };

  extend(aws, 'states', {
    ListStateMachines: () => ({
      stateMachines: functions.map(({ name, local }) => ({
        name: STATE_MACHINE_PREFIX + name,
        stateMachineArn: local.stateMachine,
      })),
    }),
    ListTagsForResource({ resourceArn }: { resourceArn: string }) {
      const { name, local } = find((fn) => fn.local.stateMachine === resourceArn);
      const tags = {
        [TAGS.stateTable]: local.stateTable,
        [TAGS.logGroup]: name,
        [TAGS.streamLambda]: local.lambdaArn('stream'),
        [CLOCK_TAG]: String(aws.timeline.skewMs),
      };
      return { tags: Object.entries(tags).map(([key, value]) => ({ key, value })) };
    },
    StartExecution(input: Parameters<LocalAws['states']['handle']>[1]) {
      const execution = aws.states.handle('StartExecution', input) as Execution;
      // This moves the virtual clock on until the execution ends, so that the user does not wait for a drain.
      void aws.until(aws.states.ended(execution.executionArn));
      return execution;
    },
  });

  extend(aws, 'logs', {
    FilterLogEvents: ({ logGroupName, startTime = 0 }: { logGroupName: string; startTime?: number }) => ({
      events: find(({ name }) => name === logGroupName).logGroup.since(startTime),
    }),
  });

  extend(aws, 'lambda', {
    'GET /2015-03-31/event-source-mappings'({ FunctionName }: { FunctionName: string }) {
      const { name, local } = find((fn) => fn.local.lambdaArn('stream', ALIAS) === FunctionName);
      const describe = ({ enabled, loop }: NonNullable<typeof local.mapping>): object => ({
        UUID: name,
        State: enabled ? 'Enabled' : 'Disabled',
        LastProcessingResult: loop ? `PROBLEM: ${loop.message}` : 'OK',
      });
      return { EventSourceMappings: local.mapping ? [describe(local.mapping)] : [] };
    },
  });
}

/** Adds actions to a service. Its other actions still go to the stand-in that it had, if any. */
function extend({ services }: LocalAws, service: string, actions: Actions): void {
  const others = services.get(service);
  services.set(service, (action, input, caller) => {
    const handle = getOwn(actions, action);
    if (handle) return handle(input);
    if (others) return others(action, input, caller);
    throw unsupported(`${action} of ${service}`);
  });
}
