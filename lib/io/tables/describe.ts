import type { IndexSchema, TableSchema } from '../../core/items/item.ts';
import { decodeKeys } from '../../core/items/key-schema.ts';
import type { Requests } from '../aws/requests.ts';

export interface Description {
  readonly schema: TableSchema;
  readonly stream?: { readonly arn?: string; readonly view?: string };
  /** The table's size, which DynamoDB refreshes every six hours or so. */
  readonly bytes: number;
  /** A strongly consistent global table refuses them. */
  readonly hasTransactions: boolean;
}

/** A template does not know the keys of an imported table, so the gate asks DynamoDB. */
export async function describeTable(requests: Requests, name: string): Promise<Description> {
  const [{ Table: table = {} }, { TimeToLiveDescription: ttl }] = await Promise.all([
    requests.dynamo('DescribeTable', { TableName: name }),
    requests.dynamo('DescribeTimeToLive', { TableName: name }),
  ]);
  const { partitionKey, sortKey, indexes: indexKeys } = decodeKeys(table);
  const described = [...(table.GlobalSecondaryIndexes ?? []), ...(table.LocalSecondaryIndexes ?? [])];
  const indexes = indexKeys.map((index): IndexSchema => {
    const projection = described.find(({ IndexName }) => IndexName === index.name)?.Projection;
    return projection?.ProjectionType === 'ALL' ? index : { ...index, partial: true };
  });
  const hasTtl = ttl?.TimeToLiveStatus === 'ENABLED' || ttl?.TimeToLiveStatus === 'ENABLING';
  const stream = table.StreamSpecification;
  return {
    schema: { name, partitionKey, sortKey, ttlAttribute: hasTtl ? ttl.AttributeName : undefined, indexes },
    stream: stream?.StreamEnabled ? { arn: table.LatestStreamArn, view: stream.StreamViewType } : undefined,
    bytes: table.TableSizeBytes ?? 0,
    hasTransactions: table.MultiRegionConsistency !== 'STRONG',
  };
}
