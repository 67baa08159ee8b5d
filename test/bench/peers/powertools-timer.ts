import { CreateScheduleCommand, SchedulerClient } from '@aws-sdk/client-scheduler';
import { tuned } from './client.ts';
import { perRecord } from './powertools.ts';

const scheduler = new SchedulerClient({ ...tuned, cacheMiddleware: true });

export const timer = perRecord(({ id, dueAt }) =>
  scheduler.send(
    new CreateScheduleCommand({
      Name: id,
      ScheduleExpression: `at(${new Date(dueAt).toISOString().slice(0, 19)})`,
      FlexibleTimeWindow: { Mode: 'OFF' },
      ActionAfterCompletion: 'DELETE',
      Target: { Arn: 'arn:target', RoleArn: 'arn:role', Input: JSON.stringify({ id }) },
    }),
  ),
);
