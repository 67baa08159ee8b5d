import type { TableSchema } from '../../core/items/item.ts';
import { decodeKeys } from '../../core/items/key-schema.ts';
import type { Requests } from '../aws/requests.ts';

export interface Description {
  readonly schema: TableSchema;
  readonly stream?: { readonly arn?: string; readonly view?: string };
  /** The table's size, which DynamoDB refreshes every six hours or so. */
  readonly bytes: number;
}

/** A template does not know the keys of an imported table, so the gate asks DynamoDB. */
export async function describeTable(requests: Requests, name: string): Promise<Description> {
  const [{ Table: table = {} }, { TimeToLiveDescription: ttl }] = await Promise.all([
    requests.dynamo('DescribeTable', { TableName: name }),
    requests.dynamo('DescribeTimeToLive', { TableName: name }),
  ]);
  const { partitionKey, sortKey, indexes } = decodeKeys(table);
  const hasTtl = ttl?.TimeToLiveStatus === 'ENABLED' || ttl?.TimeToLiveStatus === 'ENABLING';
  const stream = table.StreamSpecification;
  return {
    schema: { name, partitionKey, sortKey, ttlAttribute: hasTtl ? ttl.AttributeName : undefined, indexes },
    stream: stream?.StreamEnabled ? { arn: table.LatestStreamArn, view: stream.StreamViewType } : undefined,
    bytes: table.TableSizeBytes ?? 0,
  };
}
