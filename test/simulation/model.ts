import { SECOND } from '../../lib/core/clock.ts';
import type { Simulation } from '../../lib/local/index.ts';
import { ItemsModel } from './items-model.ts';
import type { Copy, Doc, Line, Ring } from './program.ts';
import { Story } from './story.ts';
import { TimersModel } from './timers-model.ts';

/** Watches a function from outside, by its log and by what lands in its tables, and notes what breaks a guarantee. */
export class Model extends Story {
  readonly items: ItemsModel;
  readonly timers: TimersModel;
  /** The revision that may handle things, if any. */
  private live?: number;
  private readonly passed = new Set<number>();
  /** The operation under way: which OnDeploy it has run, and which revisions have been called since. */
  private operation?: { deployed?: number; called: Set<number> };
  private operations = 0;

  constructor(sim: Simulation) {
    super(sim);
    const { chance, timeline } = sim.aws;
    const violate = (message: string): void => this.violate(message);
    this.items = new ItemsModel(
      violate,
      () => chance.faultCount + this.operations + (this.operation ? 0.5 : 0),
    );
    this.timers = new TimersModel(violate, () => timeline.now());
    sim.recording.log = (line) => this.logged(line);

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

  protected override watch<T>(
    table: string,
    see: (id: string, before: T | undefined, after: T | undefined, own: boolean) => void,
  ): void {
    super.watch<T>(table, (id, before, after, own) => {
      if (own && id !== 'current') this.assertNoOnDeploy(`a write to ${table}[${id}]`);
      see(id, before, after, own);
    });
  }
}
