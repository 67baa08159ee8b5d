import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import type { DynamoDBStreamEvent } from 'aws-lambda';

export type Image = Record<string, AttributeValue>;

export function chunks<T>(all: T[], size: number) {
  return Array.from({ length: Math.ceil(all.length / size) }, (_, index) =>
    all.slice(index * size, (index + 1) * size),
  );
}

export function perBatch(handle: (images: Image[]) => Promise<unknown>) {
  return async ({ Records }: DynamoDBStreamEvent) => {
    // BatchWriteItem refuses two writes to one item, so the last stands.
    const images = new Map(
      Records.map(({ dynamodb }) => [dynamodb!.Keys!.id!.S, dynamodb!.NewImage as Image]),
    );
    await handle([...images.values()]);
    return { batchItemFailures: [] };
  };
}
