import { SECOND } from '../../../core/clock.ts';
import type { Item, TableSchema } from '../../../core/items/item.ts';
import { idOf } from '../../../core/items/keys.ts';
import type { Change } from '../../../core/trigger.ts';

/** The fields that the engine reads of a record, as Lambda delivers it from a DynamoDB stream. */
export interface StreamRecord {
  readonly eventID: string;
  readonly userIdentity?: { readonly type?: string; readonly principalId?: string };
  readonly dynamodb: {
    /** In whole seconds. */
    readonly ApproximateCreationDateTime: number;
    readonly SequenceNumber: string;
    readonly Keys: Item;
    readonly NewImage?: Item;
    readonly OldImage?: Item;
  };
}

export function toChange(source: TableSchema, record: StreamRecord): Change {
  const { Keys, NewImage, OldImage } = record.dynamodb;
  return {
    kind: 'change',
    eventId: record.eventID,
    source: source.name,
    id: idOf(source, Keys),
    time: timeOf(record),
    item: NewImage,
    previous: OldImage,
    expired: isTtlDelete(record) ? true : undefined,
  };
}

export function timeOf({ dynamodb }: StreamRecord): number {
  return dynamodb.ApproximateCreationDateTime * SECOND;
}

function isTtlDelete({ userIdentity }: StreamRecord): boolean {
  return userIdentity?.type === 'Service' && userIdentity.principalId === 'dynamodb.amazonaws.com';
}
