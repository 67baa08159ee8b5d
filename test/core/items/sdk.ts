import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { onTestFinished } from 'vitest';

/** Another program's client, which sees items as they are stored. */
export function sdk({ endpoint }: { endpoint: string }) {
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const client = new DynamoDB({ endpoint, region: 'us-east-1', credentials });
  onTestFinished(() => client.destroy());
  return client;
}
