import type { KeySchemaElement } from '@aws-sdk/client-dynamodb';
import type { Requests } from '../aws/requests.ts';
import type { KeyAttribute, KeySchema, TableSchema } from '../../core/items/item.ts';

export interface Description {
  readonly schema: TableSchema;
  readonly stream?: { readonly arn?: string; readonly view?: string };
  /** DynamoDB refreshes this every six hours or so. */
  readonly bytes: number;
}

/** A template does not know the keys of an imported table, so the gate asks DynamoDB. */
export async function describeTable(requests: Requests, name: string): Promise<Description> {
  const [{ Table }, { TimeToLiveDescription: ttl }] = await Promise.all([
    requests.dynamo('DescribeTable', { TableName: name }),
    requests.dynamo('DescribeTimeToLive', { TableName: name }),
  ]);
  const types = new Map(
    Table!.AttributeDefinitions!.map((each) => [each.AttributeName, each.AttributeType!]),
  );
  const keySchema = (elements: KeySchemaElement[] = []): KeySchema => {
    const attribute = (role: string): KeyAttribute | undefined => {
      const name = elements.find(({ KeyType }) => KeyType === role)?.AttributeName;
      return name === undefined ? undefined : { name, type: types.get(name)! };
    };
    return { partitionKey: attribute('HASH')!, sortKey: attribute('RANGE') };
  };
  const indexes = [...(Table!.GlobalSecondaryIndexes ?? []), ...(Table!.LocalSecondaryIndexes ?? [])];
  const stream = Table!.StreamSpecification;
  return {
    schema: {
      name,
      ...keySchema(Table!.KeySchema),
      ttlAttribute: ttl?.TimeToLiveStatus?.startsWith('ENABL') ? ttl.AttributeName : undefined,
      indexes: indexes.map((index) => ({ name: index.IndexName!, ...keySchema(index.KeySchema) })),
    },
    stream: stream?.StreamEnabled ? { arn: Table!.LatestStreamArn, view: stream.StreamViewType } : undefined,
    bytes: Table!.TableSizeBytes ?? 0,
  };
}
