import type { DynamoDBRecord } from 'aws-lambda';
import { SECOND } from '../../lib/core/clock.ts';
import { toDocument } from '../../lib/core/items/documents.ts';
import type { Item } from '../../lib/core/items/item.ts';
import { moduleCodec } from '../../lib/core/items/values.ts';
import type { Simulation } from '../../lib/local/index.ts';
import { ItemsModel } from './items-model.ts';
import type { Copy, Doc, Line, Ring } from './program.ts';
import { TimersModel } from './timers-model.ts';

/** Watches a function from outside, by its log and by what lands in its tables, and notes what breaks a guarantee. */
export class Model {
  readonly violations: string[] = [];
  /** All that happened, for whoever must explain a violation. */
  readonly story: string[] = [];
  readonly items: ItemsModel;
  readonly timers: TimersModel;
  calls = 0;
  /** The revision that may handle things, if any. */
  private live?: number;
  private readonly passed = new Set<number>();
  /** The operation under way: which OnDeploy it has run, and which revisions have been called since. */
  private operation?: { deployed?: number; called: Set<number> };
  private operations = 0;
  private readonly began: number;

  constructor(private readonly sim: Simulation) {
    const { chance, timeline } = sim.aws;
    const violate = (message: string): void => this.violate(message);
    this.began = timeline.now();
    this.items = new ItemsModel(
      violate,
      () => chance.faultCount + this.operations + (this.operation ? 0.5 : 0),
    );
    this.timers = new TimersModel(violate, () => timeline.now());
    sim.recording.log = (line) => this.logged(line);
    sim.recording.report = (_level, message, fields) => this.tell(`${message} ${JSON.stringify(fields)}`);

    const doomedAt = new Map<string, number>();
    this.watch<Doc>('source', (id, before, after, own) => {
      const doomed = timeline.now() - (doomedAt.get(id) ?? 0) < 11 * SECOND;
      doomedAt.set(id, own && after?.act === 'drop' ? timeline.now() : 0);
      if (own) this.items.ownChange(id, before, after);
      else this.items.outsideChange(id, before, after, doomed);
    });
    this.watch<Copy>('trail', (id, _before, copy) => this.items.landed('trail', id, copy!));
    this.watch<Copy>('mirror', (id, _before, copy) => {
      this.items.landed('mirror', id, copy!);
      this.timers.mirrored(id, copy!);
    });
    this.watch<Ring>('rates', (id, _before, ring) => id !== 'current' && this.timers.stored(ring!));
  }

  tell(event: string): void {
    this.story.push(`${((this.sim.aws.timeline.now() - this.began) / 1000).toFixed(3)} ${event}`);
  }

  violate(message: string): void {
    this.tell(`VIOLATION ${message}`);
    this.violations.push(message);
  }

  /** G1 and G2 around one operation. `liveAfter` is the revision that runs if it succeeds. */
  async operate(run: () => Promise<void>, liveAfter: number | undefined): Promise<boolean> {
    const rates = this.sim.table<{ rev: number }>('rates');
    const before = await rates.get('current');
    const operation: Model['operation'] = (this.operation = { called: new Set() });
    const error = await run().then(
      () => undefined,
      (error: Error) => error,
    );
    this.tell(error ? `the operation failed: ${error.message}` : 'the operation succeeded');
    [this.operation, this.operations] = [undefined, this.operations + 1];
    if (!error && liveAfter !== undefined) {
      if (operation.deployed !== liveAfter) this.violate(`G1: revision ${liveAfter} skipped its OnDeploy`);
      this.passed.add(liveAfter);
    }
    if (!error) this.live = liveAfter;
    for (const rev of operation.called) if (rev !== this.live) this.violate(`G1: revision ${rev} was called`);
    const expected = error ? before?.rev : (liveAfter ?? before?.rev);
    if ((await rates.get('current'))?.rev !== expected)
      this.violate(`G2: the rates are not those of revision ${expected}`);
    return !error;
  }

  private logged(text: string): void {
    const [line, { operation }] = [JSON.parse(text) as Line, this];
    this.tell(text);
    if (line.handler === 'deploy') {
      if (!operation || operation.deployed !== undefined) this.violate('G1: OnDeploy ran once too often');
      else operation.deployed = line.rev;
      return;
    }
    this.calls++;
    this.assertNoOnDeploy(`a call of ${line.handler}`);
    if (operation?.deployed !== undefined) operation.called.add(line.rev);
    else if (line.rev !== this.live)
      this.violate(`G1: revision ${line.rev} was called while ${this.live} ran`);

    if (line.handler === 'ring') {
      const { kind, v } = line.ring;
      if (kind === 'deploy' && !this.passed.has(v) && v !== operation?.deployed)
        this.violate(`G2: the timer of revision ${v} outlived its failed OnDeploy`);
      return this.timers.fired(line.ring);
    }
    const doc = line.handler === 'update' ? line.doc : undefined;
    const copy = line.handler === 'update' ? { v: line.doc.v } : { v: line.v, gone: true };
    this.items.called(line.id, copy, doc?.stamped === copy.v);
    this.timers.called(line.id, doc, this.items.collapsing);
  }

  private assertNoOnDeploy(what: string): void {
    if (this.sim.aws.lambda.running().some(({ lambda }) => lambda.includes('onDeploy')))
      this.violate(`G1: ${what} came while OnDeploy ran`);
  }

  private watch<T>(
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
      if (own && id !== 'current') this.assertNoOnDeploy(`a write to ${table}[${id}]`);
      see(id, before, after, own);
    });
  }
}
