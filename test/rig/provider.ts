import { randomUUID } from 'node:crypto';
import { HOUR, SECOND } from '../../lib/core/clock.ts';
import type { LocalAws } from '../../lib/local/aws/local-aws.ts';
import { STACK_ID, type Kind, type Resource } from './cloudformation.ts';
import type { Json } from './template.ts';

const MAX_ANSWER_BYTES = 4096;

/** CDK's Provider framework, which itself can answer only over https: it calls `onEvent`, then polls `isComplete`. */
export class Provider implements Kind {
  /** Every event that was sent. */
  readonly events: Json[] = [];

  constructor(
    private readonly aws: LocalAws,
    /** The environment of the framework's Lambda at a service token. */
    private readonly frameworkAt: (token: string) => Json,
  ) {}

  async put(resource: Resource, old?: Json): Promise<void> {
    resource.ref = await this.send(this.eventFor(resource, old ? 'Update' : 'Create'));
  }

  /** After a Create that failed or has not ended, its id is one that the handlers never gave. */
  async remove(resource: Resource): Promise<void> {
    await this.send(this.eventFor(resource, 'Delete'));
  }

  /** Gives the physical id, or throws the reason. */
  async send(event: Json): Promise<string> {
    const { aws } = this;
    const { USER_ON_EVENT_FUNCTION_ARN: onEvent, USER_IS_COMPLETE_FUNCTION_ARN: isComplete } =
      this.frameworkAt(event.ServiceToken);
    this.events.push(event);
    const deadline = aws.timeline.now() + HOUR;
    const accepted = { ...event, ...(await this.invoke(onEvent, event)) };
    if (event.RequestType === 'Delete' && accepted.PhysicalResourceId !== event.PhysicalResourceId)
      throw new Error('DELETE: cannot change the physical resource ID');
    while (!(await this.invoke(isComplete, accepted)).IsComplete) {
      if (aws.timeline.now() > deadline) throw new Error('The stack hangs: an hour passed with no answer.');
      await aws.until(
        new Promise<void>((ring) => aws.timeline.at(aws.timeline.now() + 5 * SECOND, ring, 'soon')),
      );
    }
    return accepted.PhysicalResourceId;
  }

  private eventFor({ id, type, ref, props }: Resource, RequestType: string): Json {
    const asText = (_key: string, value: unknown) =>
      typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
    return {
      RequestType,
      RequestId: randomUUID(),
      StackId: STACK_ID,
      ServiceToken: props.ServiceToken,
      LogicalResourceId: id,
      ResourceType: type,
      PhysicalResourceId: RequestType === 'Create' ? undefined : ref,
      ResourceProperties: JSON.parse(JSON.stringify(props, asText)),
    };
  }

  private async invoke(lambda: string, event: Json): Promise<Json> {
    try {
      return await this.aws.lambda.invoke(lambda, event);
    } catch (error) {
      const { message, stack = '' } = error as Error;
      const Reason = [message, '', `Logs: /aws/lambda/${lambda}`, '', ...stack.split('\n').slice(1)].join(
        '\n',
      );
      const { StackId, RequestId, LogicalResourceId, PhysicalResourceId } = event;
      const answer = { Status: 'FAILED', Reason, StackId, RequestId, LogicalResourceId, PhysicalResourceId };
      const fits = Buffer.byteLength(JSON.stringify(answer)) <= MAX_ANSWER_BYTES;
      throw new Error(fits ? Reason : 'Response object is too long.');
    }
  }
}
