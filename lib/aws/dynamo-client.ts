// The SDK's types need Node's, and a user's project may not load them.
/// <reference types="node" preserve="true" />
import * as sdk from '@aws-sdk/client-dynamodb';
import { AwsJson1_0Protocol, JsonCodec2 } from '@aws-sdk/core/protocols';
import type { MiddlewareStack } from '@smithy/types';
import type { Item } from '../items/item.ts';

/** The longest that a request can be on its way. Draining waits this out. */
export const REQUEST_TIMEOUT_MS = 5000;

const commands = {
  BatchGetItem: sdk.BatchGetItemCommand,
  BatchWriteItem: sdk.BatchWriteItemCommand,
  DeleteItem: sdk.DeleteItemCommand,
  DescribeTable: sdk.DescribeTableCommand,
  DescribeTimeToLive: sdk.DescribeTimeToLiveCommand,
  GetItem: sdk.GetItemCommand,
  PutItem: sdk.PutItemCommand,
  Query: sdk.QueryCommand,
  Scan: sdk.ScanCommand,
  UpdateItem: sdk.UpdateItemCommand,
};

export type Action = keyof typeof commands;
type CommandOf<A extends Action> = InstanceType<(typeof commands)[A]>;
type OutputOf<C> = C extends {
  middlewareStack: MiddlewareStack<infer _In extends object, infer Out extends object>;
}
  ? Out
  : never;

/** The SDK's types, with items in wire form. */
type Wire<T> = T extends string | number | boolean | undefined
  ? T
  : T extends Record<string, sdk.AttributeValue>
    ? Item
    : { [K in keyof T]: Wire<T[K]> };

export type Input<A extends Action> = Wire<CommandOf<A>['input']>;
export type Output<A extends Action> = Wire<OutputOf<CommandOf<A>>>;

/** A request whose JSON is already written. */
export class Serialised {
  constructor(readonly json: string) {}
}

const utf8 = new TextDecoder();

/** The engine's items are in wire form already, so the SDK need not walk them in either direction. */
class WireProtocol extends AwsJson1_0Protocol {
  constructor(settings: ConstructorParameters<typeof AwsJson1_0Protocol>[0]) {
    const codec = new JsonCodec2({ timestampFormat: { useTrait: true, default: 7 }, jsonName: false });
    super({ ...settings, jsonCodec: codec });
    // As bytes, or the SDK would convert it once each to measure, sign and send it.
    let body: Buffer;
    this.serializer = Object.assign(codec.createSerializer(), {
      write: (_schema: unknown, input: unknown) =>
        (body = Buffer.from(input instanceof Serialised ? input.json : JSON.stringify(input))),
      flush: () => body,
    });
    this.deserializer = Object.assign(codec.createDeserializer(), {
      read: (_schema: unknown, bytes: Uint8Array) => JSON.parse(utf8.decode(bytes)) as unknown,
    });
  }
}

/** Sends each request once: retries belong to `Requests`, which asks the gate before each. */
export class WireClient {
  private readonly client: sdk.DynamoDBClient;

  constructor(config: sdk.DynamoDBClientConfig) {
    this.client = new sdk.DynamoDBClient({
      ...config,
      protocol: WireProtocol,
      cacheMiddleware: true,
      cacheEndpoints: true,
    });
    const stack = this.client.middlewareStack;
    stack.remove('loggerMiddleware');
    stack.remove('getUserAgentMiddleware');
    // Signing takes its place in the stack from this one, so it is emptied instead of removed.
    stack.add((next) => next, {
      name: 'retryMiddleware',
      step: 'finalizeRequest',
      priority: 'high',
      override: true,
    });
  }

  send<A extends Action>(action: A, input: Input<A> | Serialised): Promise<Output<A>> {
    const Command = commands[action] as unknown as new (input: unknown) => sdk.GetItemCommand;
    return this.client.send(new Command(input)) as Promise<unknown> as Promise<Output<A>>;
  }

  destroy(): void {
    this.client.destroy();
  }
}
