import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import type { Clock } from '../../core/clock.ts';
import { Interrupted, TableError } from '../../core/errors.ts';
import type { Item } from '../../core/items/item.ts';
import type { Aws } from './aws.ts';
import type {
  Action,
  CancellationReason,
  Input,
  Output,
  Serialised,
  TransactionAction,
} from './dynamo-actions.ts';
import { awsErrorCode, conditionFailed } from './error-codes.ts';
import type { Host } from './host.ts';

/** The check before every attempt at a request. It rejects with `Interrupted` once no request may leave. */
export type Fence = () => Promise<void> | undefined;

/**
 * The result of a write whose condition failed. `refused` means that the write was not stored. `unsure` means that an
 * earlier attempt got no clear answer, so the condition may have failed only because that attempt was stored.
 */
export type Refusal = 'refused' | 'unsure';

export interface RequestsOptions {
  readonly fence?: Fence;
  /** How often a request that failed is sent again. @default 7 */
  readonly retries?: number;
}

type SdkError = Error & {
  $metadata?: { httpStatusCode?: number };
  CancellationReasons?: CancellationReason[];
};

const MAX_IN_FLIGHT = 64;
const DEFAULT_RETRIES = 7;
const NEVER_RETRIED = new Set(['ConditionalCheckFailedException', 'ValidationException', 'Interrupted']);
/** DynamoDB answers with this status only when it has changed nothing. */
const BAD_REQUEST = 400;

// The waits are multiples of `Aws.retryDelayMs`.
const MAX_RETRY_FACTOR = 40;
const FIRST_BACK_OFF_FACTOR = 0.25;
const MAX_BACK_OFF_FACTOR = 20;
const MAX_BACK_OFFS = 100;

/** The requests to AWS of one piece of work. It limits how many are in flight, checks the fence, and retries. */
export class Requests {
  lastRetriedError?: Error;
  retryCount = 0;
  readonly aws: Aws;
  readonly fence?: Fence;
  private readonly clock: Clock;
  private readonly retries: number;
  private readonly limit = pLimit(MAX_IN_FLIGHT);

  constructor(
    { aws, clock }: Pick<Host, 'aws' | 'clock'>,
    { fence, retries = DEFAULT_RETRIES }: RequestsOptions = {},
  ) {
    this.aws = aws;
    this.clock = clock;
    this.fence = fence;
    this.retries = retries;
  }

  /**
   * Rejects with `TableError` if DynamoDB finds the request invalid, and otherwise only with `Interrupted`.
   * `awsErrorCode` gives AWS's code for either.
   */
  dynamo<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>> {
    return this.retry(action, () => this.aws.dynamo.send(action, input)).catch(throwInvalidAsTableError);
  }

  /** Like `dynamo`, except that a failed condition is a result and not an error. */
  conditional<A extends Action>(action: A, input: Input<A>): Promise<Output<A> | Refusal> {
    let refusal: Refusal = 'refused';
    return this.retry(action, () =>
      this.aws.dynamo.send(action, input).catch((error: SdkError) => {
        if (error.name === 'ConditionalCheckFailedException') return refusal;
        if (error.$metadata?.httpStatusCode !== BAD_REQUEST) refusal = 'unsure';
        throw error;
      }),
    ).catch(throwInvalidAsTableError);
  }

  /**
   * Sends a transaction. The result is undefined if it was stored, and one reason for each action if it was cancelled.
   * Every attempt carries the same token, so DynamoDB applies it once even if an answer is lost.
   */
  transact(TransactItems: TransactionAction[]): Promise<CancellationReason[] | undefined> {
    const input = { TransactItems, ClientRequestToken: randomUUID() };
    let mayStillLand = false;
    return this.retry('TransactWriteItems', async () => {
      try {
        await this.aws.dynamo.send('TransactWriteItems', input);
        return undefined;
      } catch (error) {
        const { CancellationReasons, $metadata } = error as SdkError;
        if ($metadata?.httpStatusCode !== BAD_REQUEST) mayStillLand = true;
        if (!CancellationReasons) throw error;
        if (!mayStillLand) return CancellationReasons;
        // This attempt was cancelled, which says nothing of the earlier one. Only a success would settle the matter.
        if (!CancellationReasons.some(conditionFailed)) throw error;
        throw new Interrupted('A transaction got no answer, and may yet be stored.');
      }
    }).catch(throwInvalidAsTableError);
  }

  async *pages<A extends 'Query' | 'Scan'>(action: A, input: Input<A>): AsyncGenerator<Item[]> {
    let { ExclusiveStartKey }: Input<'Query' | 'Scan'> = input;
    do {
      const page: Output<'Query' | 'Scan'> = await this.dynamo(action, { ...input, ExclusiveStartKey });
      yield page.Items ?? [];
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
  }

  /** Sends a request to any AWS service. It rejects only with `Interrupted`, whose message starts with `what`. */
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
      if (cause instanceof Interrupted) throw cause;
      const { name, message } = cause as Error;
      throw new Interrupted(`${what} failed: ${name}: ${message}`, { cause });
    }
  }

  /**
   * Waits before a caller sends again what DynamoDB left unprocessed, or a write that lost a race. With a `reason` the
   * wait counts as a retry, and after too many attempts the work is interrupted for that reason.
   */
  async backOff(attempt: number, reason?: string): Promise<void> {
    if (reason) {
      this.countRetry(new Error(reason));
      if (attempt > MAX_BACK_OFFS) throw new Interrupted(reason);
    }
    const factor = Math.min(FIRST_BACK_OFF_FACTOR * 2 ** attempt, MAX_BACK_OFF_FACTOR);
    await this.clock.sleep(Math.random() * this.aws.retryDelayMs * factor);
  }

  /** Says whether another attempt could succeed, and if so waits for it: exponential back-off with jitter. */
  private async prepareRetry(error: Error, earlierRetries: number): Promise<boolean> {
    if (NEVER_RETRIED.has(error.name)) return false;
    this.countRetry(error);
    const factor = (1 + Math.random()) * 2 ** earlierRetries;
    await this.clock.sleep(this.aws.retryDelayMs * Math.min(factor, MAX_RETRY_FACTOR));
    return true;
  }

  private countRetry(error: Error): void {
    this.lastRetriedError = error;
    this.retryCount++;
  }
}

/** An invalid request is the handler's mistake, which it may catch. Any other error stays an `Interrupted`. */
function throwInvalidAsTableError(error: Error): never {
  if (awsErrorCode(error) !== 'ValidationException') throw error;
  const cause = error.cause as Error;
  throw new TableError(`DynamoDB refused the request: ${cause.message}`, { cause });
}
