import type { DynamoDBRecord } from 'aws-lambda';
import type { Change } from '../../../core/trigger.ts';
import { SECOND } from '../../../core/clock.ts';
import type { Item, TableSchema } from '../../../core/items/item.ts';
import { idOf } from '../../../core/items/keys.ts';

export function timeOf({ dynamodb }: DynamoDBRecord): number {
  return dynamodb!.ApproximateCreationDateTime! * SECOND;
}

export function toChange(source: TableSchema, record: DynamoDBRecord): Change {
  const { Keys, NewImage, OldImage } = record.dynamodb!;
  const identity = record.userIdentity as { type?: string; principalId?: string } | undefined;
  return {
    kind: 'change',
    eventId: record.eventID!,
    id: idOf(source, Keys as Item),
    time: timeOf(record),
    item: NewImage as Item | undefined,
    previous: OldImage as Item | undefined,
    expired:
      identity?.type === 'Service' && identity.principalId === 'dynamodb.amazonaws.com' ? true : undefined,
  };
}
