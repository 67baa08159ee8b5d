import { setTimeout } from 'node:timers/promises';
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import { Interrupted, TableError } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import type { Aws } from './aws.ts';
import type { Action, Input, Output, Serialised } from './dynamo-actions.ts';

/** Asked before every attempt. It rejects with `Interrupted` once no request may leave. */
export type Fence = () => Promise<void> | undefined;

/** A write's condition failed. If an earlier attempt got no answer, that attempt may be the reason. */
export type Refusal = 'refused' | 'unsure';

const MAX_IN_FLIGHT = 64;
const RETRIES = 7;
const FINAL = new Set(['ConditionalCheckFailedException', 'ValidationException', 'Interrupted']);

type AwsError = Error & { $metadata?: { httpStatusCode?: number } };

/** Requests to AWS on behalf of one piece of work: limited, fenced and retried. */
export class Requests {
  /** The latest error that was retried, and how many were. */
  trouble?: Error;
  troubles = 0;
  private readonly limit = pLimit(MAX_IN_FLIGHT);

  constructor(
    readonly aws: Aws,
    readonly fence?: Fence,
    private readonly retries = RETRIES,
  ) {}

  /** Rejects with `TableError` if DynamoDB finds the request invalid, else only with `Interrupted`. */
  dynamo<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>> {
    return this.retry(action, () => this.aws.dynamo.send(action, input)).catch(blameRequest);
  }

  conditional<A extends Action>(action: A, input: Input<A>): Promise<Output<A> | Refusal> {
    let refusal: Refusal = 'refused';
    return this.retry(action, () =>
      this.aws.dynamo.send(action, input).catch((error: AwsError) => {
        if (error.name === 'ConditionalCheckFailedException') return refusal;
        if (error.$metadata?.httpStatusCode !== 400) refusal = 'unsure';
        throw error;
      }),
    ).catch(blameRequest);
  }

  async *pages<A extends 'Query' | 'Scan'>(action: A, input: Input<A>): AsyncGenerator<Item[]> {
    let { ExclusiveStartKey }: Input<'Query' | 'Scan'> = input;
    do {
      const page: Output<'Query' | 'Scan'> = await this.dynamo(action, { ...input, ExclusiveStartKey });
      yield page.Items ?? [];
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
  }

  async retry<T>(what: string, request: () => Promise<T>): Promise<T> {
    const attempt = async (): Promise<T> => {
      await this.fence?.();
      return request();
    };
    try {
      return await pRetry(() => this.limit(attempt), {
        retries: this.retries,
        minTimeout: this.aws.retryDelayMs,
        maxTimeout: this.aws.retryDelayMs * 40,
        randomize: true,
        shouldRetry: ({ error }) => !FINAL.has(error.name) && this.note(error),
      });
    } catch (cause) {
      const { name, message } = cause as Error;
      if (cause instanceof Interrupted) throw cause;
      throw new Interrupted(`${what} failed: ${name}: ${message}`, { cause });
    }
  }

  /** Waits before sending again what DynamoDB left unprocessed, or what lost a race. */
  async backOff(round: number, reason?: string): Promise<void> {
    if (reason) this.note(new Error(reason));
    if (reason && round > 100) throw new Interrupted(reason);
    await setTimeout(Math.random() * this.aws.retryDelayMs * Math.min(2 ** round / 4, 20));
  }

  private note(error: Error): true {
    this.trouble = error;
    this.troubles++;
    return true;
  }
}

function blameRequest(error: Error): never {
  const cause = error.cause as Error | undefined;
  if (cause?.name !== 'ValidationException') throw error;
  throw new TableError(`DynamoDB refused the request: ${cause.message}`, { cause });
}
