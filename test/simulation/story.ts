import type { DynamoDBRecord } from 'aws-lambda';
import { toDocument } from '../../lib/core/items/documents.ts';
import type { Item } from '../../lib/core/items/item.ts';
import { moduleCodec } from '../../lib/core/items/values.ts';
import type { Simulation } from '../../lib/local/index.ts';

/** Records what happens in one seed, and which guarantees it breaks. */
export class Story {
  readonly violations: string[] = [];
  /** All that happened, for whoever must explain a violation. */
  readonly story: string[] = [];
  calls = 0;
  private readonly began: number;

  constructor(protected readonly sim: Simulation) {
    this.began = sim.aws.timeline.now();
    sim.recording.report = (_level, message, fields) => this.tell(`${message} ${JSON.stringify(fields)}`);
  }

  tell(event: string): void {
    this.story.push(`${((this.sim.aws.timeline.now() - this.began) / 1000).toFixed(3)} ${event}`);
  }

  violate(message: string): void {
    this.tell(`VIOLATION ${message}`);
    this.violations.push(message);
  }

  /** Tells of each change of a table, and shows it to `see`. `own` says that the function made it. */
  protected watch<T>(
    table: string,
    see: (id: string, before: T | undefined, after: T | undefined, own: boolean) => void,
  ): void {
    const { dynamodb } = this.sim.aws;
    if (table !== 'source') dynamodb.setStream(table, 'NEW_AND_OLD_IMAGES');
    const { stream, schema } = dynamodb.table(table);
    stream!.read(({ id, json, generation }) => {
      const record = JSON.parse(json) as DynamoDBRecord;
      const [before, after] = [record.dynamodb!.OldImage, record.dynamodb!.NewImage].map(
        (image) => image && (toDocument(schema, image as Item, moduleCodec) as T),
      );
      const own = generation > 0;
      this.tell(`${own ? 'own' : 'outside'} ${table}[${id}] = ${JSON.stringify(after)}`);
      see(id, before, after, own);
    });
  }
}
