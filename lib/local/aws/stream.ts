import { randomUUID } from 'node:crypto';
import { HOUR, SECOND } from '../../core/clock.ts';
import type { Item } from '../../core/items/item.ts';
import { arn, REGION } from './protocol.ts';
import type { Timeline } from './timeline.ts';

export const RETENTION_MS = 24 * HOUR;

/** DynamoDB's sequence numbers are too large for a JavaScript number, so these are too. */
const FIRST_SEQUENCE_NUMBER = 10n ** 24n;

const TTL_IDENTITY = { type: 'Service', principalId: 'dynamodb.amazonaws.com' };

/** A write that changed an item. */
export interface StreamedWrite {
  readonly id: string;
  readonly keys: Item;
  readonly before?: Item;
  readonly after?: Item;
  /** Whether TTL deleted the item. */
  readonly expired: boolean;
  readonly generation: number;
}

/** A stream record, with what the stand-ins need to know about it. */
export interface StreamEntry {
  readonly id: string;
  readonly time: number;
  /**
   * The length of the chain of writes by Lambdas that ends in this record. A write from outside or by TTL has
   * generation 0. A Lambda's write has one more than the highest in the batch that the Lambda is handling.
   */
  readonly generation: number;
  readonly sequence: string;
  /** The record as Lambda receives it. */
  readonly json: string;
}

/** The stand-in for a DynamoDB stream: a table's records of the last 24 hours. */
export class Stream {
  readonly arn: string;
  private readonly readers = new Set<(entry: StreamEntry) => void>();
  private entries: StreamEntry[] = [];
  private nextSequence = FIRST_SEQUENCE_NUMBER;

  constructor(
    readonly tableName: string,
    readonly view: string,
    private readonly timeline: Timeline,
  ) {
    const label = new Date(timeline.now()).toISOString().replace('Z', '');
    this.arn = arn('dynamodb', `table/${tableName}/stream/${label}`);
  }

  append(write: StreamedWrite): void {
    const time = this.timeline.now();
    const sequence = String(this.nextSequence++);
    const json = JSON.stringify(this.toRecord(write, time, sequence));
    const entry = { id: write.id, time, generation: write.generation, sequence, json };

    // Dropping old entries copies the list, so it waits until a whole period's worth can go at once.
    const oldest = this.entries[0];
    if (oldest && oldest.time < time - 2 * RETENTION_MS) this.entries = this.retained();
    this.entries.push(entry);
    for (const reader of this.readers) reader(entry);
  }

  /** Gives `reader` every retained record, and then each new one until the returned function is called. */
  read(reader: (entry: StreamEntry) => void): () => void {
    for (const entry of this.retained()) reader(entry);
    this.readers.add(reader);
    return () => this.readers.delete(reader);
  }

  private retained(): StreamEntry[] {
    const horizon = this.timeline.now() - RETENTION_MS;
    return this.entries.filter(({ time }) => time > horizon);
  }

  private toRecord(write: StreamedWrite, time: number, sequence: string): object {
    return {
      eventID: randomUUID(),
      eventName: eventNameOf(write),
      eventSource: 'aws:dynamodb',
      eventSourceARN: this.arn,
      awsRegion: REGION,
      userIdentity: write.expired ? TTL_IDENTITY : undefined,
      dynamodb: {
        ApproximateCreationDateTime: Math.floor(time / SECOND),
        SequenceNumber: sequence,
        StreamViewType: this.view,
        Keys: write.keys,
        NewImage: this.view.includes('NEW') ? write.after : undefined,
        OldImage: this.view.includes('OLD') ? write.before : undefined,
      },
    };
  }
}

function eventNameOf({ before, after }: StreamedWrite): string {
  if (!before) return 'INSERT';
  return after ? 'MODIFY' : 'REMOVE';
}
