import pLimit from 'p-limit';
import pRetry from 'p-retry';
import type { Clock } from '../../core/clock.ts';
import { Interrupted, TableError } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import type { Aws } from './aws.ts';
import type { Host } from './host.ts';
import type { Action, Input, Output, Serialised } from './dynamo-actions.ts';

/** Asked before every attempt. It rejects with `Interrupted` once no request may leave. */
export type Fence = () => Promise<void> | undefined;

/** A write's condition failed. If an earlier attempt got no answer, that attempt may be the reason. */
export type Refusal = 'refused' | 'unsure';

const MAX_IN_FLIGHT = 64;
const RETRIES = 7;
/** The longest wait between retries, as a multiple of the first. */
const MAX_DELAY_FACTOR = 40;
const FINAL = new Set(['ConditionalCheckFailedException', 'ValidationException', 'Interrupted']);

type AwsError = Error & { $metadata?: { httpStatusCode?: number } };

export interface RequestsOptions {
  readonly fence?: Fence;
  /** How often a request that failed is sent again. @default 7 */
  readonly retries?: number;
}

/** Requests to AWS on behalf of one piece of work: limited, fenced and retried. */
export class Requests {
  /** The latest error that was retried, and how many were. */
  lastRetriedError?: Error;
  retryCount = 0;
  readonly aws: Aws;
  readonly fence?: Fence;
  private readonly clock: Clock;
  private readonly retries: number;
  private readonly limit = pLimit(MAX_IN_FLIGHT);

  constructor(
    { aws, clock }: Pick<Host, 'aws' | 'clock'>,
    { fence, retries = RETRIES }: RequestsOptions = {},
  ) {
    this.aws = aws;
    this.clock = clock;
    this.fence = fence;
    this.retries = retries;
  }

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
        // The library's own wait would bypass the clock, so `prepareRetry` does the waiting.
        minTimeout: 0,
        shouldRetry: ({ error, retriesConsumed }) => this.prepareRetry(error, retriesConsumed),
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
    await this.clock.sleep(Math.random() * this.aws.retryDelayMs * Math.min(2 ** round / 4, 20));
  }

  /** Says whether another attempt could succeed, and if so waits for it: exponential back-off with jitter. */
  private async prepareRetry(error: Error, earlierRetries: number): Promise<boolean> {
    if (FINAL.has(error.name)) return false;
    this.note(error);
    const factor = (1 + Math.random()) * 2 ** earlierRetries;
    await this.clock.sleep(this.aws.retryDelayMs * Math.min(factor, MAX_DELAY_FACTOR));
    return true;
  }

  private note(error: Error): void {
    this.lastRetriedError = error;
    this.retryCount++;
  }
}

function blameRequest(error: Error): never {
  const cause = error.cause as Error | undefined;
  if (cause?.name !== 'ValidationException') throw error;
  throw new TableError(`DynamoDB refused the request: ${cause.message}`, { cause });
}
