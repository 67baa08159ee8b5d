// The SDK's types need Node's, and a user's project may not load them.
/// <reference types="node" preserve="true" />
import type * as sdk from '@aws-sdk/client-dynamodb';
import type { Item } from '../../core/items/item.ts';

/** What the engine asks of DynamoDB, each with its input and output. */
interface Actions {
  BatchGetItem: [sdk.BatchGetItemInput, sdk.BatchGetItemOutput];
  BatchWriteItem: [sdk.BatchWriteItemInput, sdk.BatchWriteItemOutput];
  DeleteItem: [sdk.DeleteItemInput, sdk.DeleteItemOutput];
  DescribeTable: [sdk.DescribeTableInput, sdk.DescribeTableOutput];
  DescribeTimeToLive: [sdk.DescribeTimeToLiveInput, sdk.DescribeTimeToLiveOutput];
  GetItem: [sdk.GetItemInput, sdk.GetItemOutput];
  PutItem: [sdk.PutItemInput, sdk.PutItemOutput];
  Query: [sdk.QueryInput, sdk.QueryOutput];
  Scan: [sdk.ScanInput, sdk.ScanOutput];
  UpdateItem: [sdk.UpdateItemInput, sdk.UpdateItemOutput];
}

/** The SDK's types, with items in wire form. */
type Wire<T> = T extends string | number | boolean | undefined
  ? T
  : T extends Record<string, sdk.AttributeValue>
    ? Item
    : { [K in keyof T]: Wire<T[K]> };

export type Action = keyof Actions;
export type Input<A extends Action> = Wire<Actions[A][0]>;
export type Output<A extends Action> = Wire<Actions[A][1]>;

/** A request whose JSON is already written. */
export class Serialised {
  constructor(readonly json: string) {}
}
