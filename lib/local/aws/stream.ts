import { randomUUID } from 'node:crypto';
import { HOUR, SECOND } from '../../core/clock.ts';
import type { Item } from '../../core/items/item.ts';
import { REGION } from './protocol.ts';
import type { Timeline } from './timeline.ts';

export const RETENTION_MS = 24 * HOUR;

export interface Written {
  readonly id: string;
  readonly keys: Item;
  readonly before?: Item;
  readonly after?: Item;
  readonly expired: boolean;
  /** 0 for an outside write; else one more than that of the changes being handled. */
  readonly generation: number;
}

export interface StreamEntry {
  readonly id: string;
  readonly time: number;
  readonly generation: number;
  readonly sequence: string;
  /** The record as Lambda gets it. */
  readonly json: string;
}

/** A table's changes of the last 24 hours. */
export class Stream {
  private readonly readers = new Set<(entry: StreamEntry) => void>();
  private log: StreamEntry[] = [];
  /** Above 2^53, as DynamoDB's are. */
  private sequence = 10n ** 24n;

  constructor(
    readonly arn: string,
    readonly view: string,
    private readonly timeline: Timeline,
  ) {}

  append({ id, keys, before, after, expired, generation }: Written): void {
    const [time, sequence] = [this.timeline.now(), String(this.sequence++)];
    const record = {
      eventID: randomUUID(),
      eventName: !before ? 'INSERT' : after ? 'MODIFY' : 'REMOVE',
      eventSource: 'aws:dynamodb',
      eventSourceARN: this.arn,
      awsRegion: REGION,
      userIdentity: expired ? { type: 'Service', principalId: 'dynamodb.amazonaws.com' } : undefined,
      dynamodb: {
        ApproximateCreationDateTime: Math.floor(time / SECOND),
        SequenceNumber: sequence,
        StreamViewType: this.view,
        Keys: keys,
        NewImage: this.view.includes('NEW') ? after : undefined,
        OldImage: this.view.includes('OLD') ? before : undefined,
      },
    };
    const entry = { id, time, generation, sequence, json: JSON.stringify(record) };
    if ((this.log[0]?.time ?? time) < time - 2 * RETENTION_MS) this.log = this.retained();
    this.log.push(entry);
    for (const reader of this.readers) reader(entry);
  }

  /** Gives `reader` all from TRIM_HORIZON on. Gives a function that stops that. */
  read(reader: (entry: StreamEntry) => void): () => void {
    this.retained().forEach(reader);
    this.readers.add(reader);
    return () => this.readers.delete(reader);
  }

  private retained(): StreamEntry[] {
    return this.log.filter(({ time }) => time > this.timeline.now() - RETENTION_MS);
  }
}
