import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { setImmediate } from 'node:timers/promises';
import { systemClock } from '../../lib/core/clock.ts';
import { Serialised } from '../../lib/io/aws/dynamo-actions.ts';
import { WireClient } from '../../lib/io/aws/wire-client.ts';
import type { LocalAws } from '../../lib/local/aws/local-aws.ts';
import type { AwsError } from '../../lib/local/aws/protocol.ts';
import { HANG_UP } from '../../lib/local/aws/server.ts';
import type { Dice } from './dice.ts';

const LONGEST_SHORT_SLEEP_MS = 100;

/**
 * Hands the engine's DynamoDB requests straight to `aws`, because signing and sockets are most of a seed's cost.
 * Each request is held up at random, so that requests overtake each other. Call the returned function to end this.
 */
export function takeShortcut(aws: LocalAws, dice: Dice): () => void {
  const original = Object.getOwnPropertyDescriptor(WireClient.prototype, 'send')!;
  async function send(this: { sdk: DynamoDBClient }, action: string, request: object): Promise<unknown> {
    const { accessKeyId } = await this.sdk.config.credentials();
    const input = JSON.parse(request instanceof Serialised ? request.json : JSON.stringify(request));
    for (let turns = dice.pick([1, 1, 2, 6]); turns > 0; turns--) await setImmediate();
    try {
      const output = await aws.receive({ service: 'dynamodb', action, input }, accessKeyId);
      return JSON.parse(JSON.stringify(output));
    } catch (error) {
      if (error === HANG_UP) throw new Error('socket hang up');
      // The SDK makes the members of an error's body, such as `CancellationReasons`, properties of the error.
      const { status, details } = error as AwsError;
      throw Object.assign(error as Error, structuredClone(details), {
        $metadata: { httpStatusCode: status },
      });
    }
  }
  Object.defineProperty(WireClient.prototype, 'send', { ...original, value: send });
  return () => Object.defineProperty(WireClient.prototype, 'send', original);
}

/**
 * The engine's short waits, such as those before a retry, pass in real time. This makes each last a turn of the event
 * loop for every millisecond, which keeps them in proportion. Call the returned function to end this.
 */
export function shortenSleeps(): () => void {
  const original = { ...systemClock };
  systemClock.sleep = async (ms) => {
    if (ms > LONGEST_SHORT_SLEEP_MS) return original.sleep(ms);
    for (let turns = Math.max(1, ms); turns > 0; turns--) await setImmediate();
  };
  return () => Object.assign(systemClock, original);
}
