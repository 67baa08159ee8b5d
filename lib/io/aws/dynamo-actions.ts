// The SDK's types need Node's, and a user's project may not load them.
/// <reference types="node" preserve="true" />
import type * as sdk from '@aws-sdk/client-dynamodb';
import type { Item } from '../../core/items/item.ts';

/** The requests that the engine makes of DynamoDB. */
interface Actions {
  BatchGetItem: { input: sdk.BatchGetItemInput; output: sdk.BatchGetItemOutput };
  BatchWriteItem: { input: sdk.BatchWriteItemInput; output: sdk.BatchWriteItemOutput };
  DeleteItem: { input: sdk.DeleteItemInput; output: sdk.DeleteItemOutput };
  DescribeTable: { input: sdk.DescribeTableInput; output: sdk.DescribeTableOutput };
  DescribeTimeToLive: { input: sdk.DescribeTimeToLiveInput; output: sdk.DescribeTimeToLiveOutput };
  GetItem: { input: sdk.GetItemInput; output: sdk.GetItemOutput };
  PutItem: { input: sdk.PutItemInput; output: sdk.PutItemOutput };
  Query: { input: sdk.QueryInput; output: sdk.QueryOutput };
  Scan: { input: sdk.ScanInput; output: sdk.ScanOutput };
  TransactWriteItems: { input: sdk.TransactWriteItemsInput; output: sdk.TransactWriteItemsOutput };
  UpdateItem: { input: sdk.UpdateItemInput; output: sdk.UpdateItemOutput };
}

/** One of the SDK's types, with each item in it replaced by our `Item`, whose binary values are base64 text. */
type Wire<T> = T extends string | number | boolean | undefined
  ? T
  : T extends Record<string, sdk.AttributeValue>
    ? Item
    : { [K in keyof T]: Wire<T[K]> };

export type Action = keyof Actions;
export type Input<A extends Action> = Wire<Actions[A]['input']>;
export type Output<A extends Action> = Wire<Actions[A]['output']>;

/** One write or check in a transaction. */
export type TransactionAction = Wire<sdk.TransactWriteItem>;

/** Why a transaction was cancelled, as far as one of its actions is concerned. */
export type CancellationReason = Pick<sdk.CancellationReason, 'Code' | 'Message'>;

/** A request whose JSON is already written. */
export class Serialised {
  constructor(readonly json: string) {}
}
