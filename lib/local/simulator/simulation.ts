import type { Finding } from '../../tooling/check/check.ts';
import { SECOND } from '../../core/clock.ts';
import { UserError } from '../../core/errors.ts';
import type { Metric } from '../../core/telemetry.ts';
import { moduleCodec, scriptCodec } from '../../core/items/values.ts';
import type { Command } from '../../core/spec/request.ts';
import { MAX_BATCH_SIZE, within } from '../../core/spec/settings.ts';
import type { FunctionAdmin } from '../../engine/admin/function-admin.ts';
import { readControl } from '../../engine/state/control.ts';
import type { Failure } from '../../engine/admin/failures.ts';
import type { Status } from '../../engine/admin/status.ts';
import type { PendingTimer } from '../../engine/admin/timers.ts';
import { CUTOFF_MARGIN_MS } from '../../engine/sources/stream/cutoff.ts';
import { readWatermark } from '../../engine/sources/stream/watermark.ts';
import type { Usage } from '../aws/dynamodb/meter.ts';
import { readFaults, type Faults } from '../aws/faults.ts';
import { LocalAws } from '../aws/local-aws.ts';
import { MAX_SHARDS } from '../aws/mapping.ts';
import { createTables } from './create-tables.ts';
import { LocalFunction } from './local-function.ts';
import type { FunctionOptions, SimulateOptions } from './options.ts';
import { buildRevision, type Prepared } from './prepare.ts';
import { prepareFromOptions } from './read-options.ts';
import { Recording } from './recording.ts';
import { SimulatedTable } from './simulated-table.ts';
import { keyspaceTable, SOURCE, tableName } from './table-names.ts';

const NAME = 'function';

/** Starts a function of its own on an AWS of its own, in this process. It starts undeployed. */
export async function simulate<Source = unknown>(options: SimulateOptions): Promise<Simulation<Source>> {
  return startSimulation(prepareFromOptions(options), options);
}

/**
 * Simulates a function that is already prepared, as that of `tablewake run` is.
 * @internal
 */
export async function startSimulation<Source = unknown>(
  prepared: Prepared,
  options: SimulateOptions = {},
): Promise<Simulation<Source>> {
  const { batchSize, shards } = options;
  if (batchSize !== undefined) within({ option: 'batchSize', min: 1, max: MAX_BATCH_SIZE }, batchSize);
  if (shards !== undefined) within({ option: 'shards', min: 1, max: MAX_SHARDS }, shards);
  const aws = await LocalAws.start({ seed: options.seed });
  try {
    const recording = new Recording();
    const fn = await LocalFunction.create(aws, { name: NAME, telemetry: recording, batchSize, shards });
    const simulation = new Simulation<Source>(aws, fn, recording, options, prepared);
    await createTables(aws.dynamodb, options, prepared);
    await simulation.faults(options.faults ?? {});
    return simulation;
  } catch (error) {
    await aws.close();
    throw error;
  }
}

export class Simulation<Source = unknown> implements AsyncDisposable {
  readonly source: SimulatedTable<Source>;
  /** The DynamoDB URL. Any SDK client's writes there reach the function; its credentials and region do not matter. */
  readonly endpoint: string;

  /** @internal */
  constructor(
    /** @internal */
    readonly aws: LocalAws,
    /** @internal */
    readonly fn: LocalFunction,
    /** @internal */
    readonly recording: Recording,
    private options: SimulateOptions,
    private prepared: Prepared,
  ) {
    this.endpoint = aws.endpoint;
    this.source = this.tableNamed(SOURCE);
  }

  /** What the check found that does not stop the function from running. */
  get warnings(): readonly Finding[] {
    return this.prepared.warnings;
  }

  /** A table by its name, by the name of a binding to it, or by an export's keyspace. */
  table<Doc = unknown>(name: string): SimulatedTable<Doc> {
    const { tables } = this.aws.dynamodb;
    const binding = this.prepared.bindings[name];
    const candidates = [
      tableName(name),
      keyspaceTable(this.prepared.exported, name),
      binding?.kind === 'table' ? binding.table : undefined,
    ];
    const found = candidates.find((candidate) => candidate !== undefined && tables.has(candidate));
    if (found !== undefined) return this.tableNamed(found);
    throw new UserError(`There is no table ${name}. The tables are ${this.tableNames().join(', ')}.`);
  }

  tableNames(): string[] {
    return [...this.aws.dynamodb.tables.keys()].filter((name) => name !== this.fn.stateTable);
  }

  async deploy(): Promise<void> {
    this.aws.assertOpen();
    // The feed boundary lies a little before the deploy. The clock jumps so that the test's earlier writes are older.
    this.aws.timeline.jumpTo(this.aws.timeline.now() + CUTOFF_MARGIN_MS + 2 * SECOND);
    if (await this.hasRevision()) await this.command('deploy');
    else await this.apply(this.prepared);
  }

  pause(): Promise<void> {
    return this.command('pause');
  }

  resume(): Promise<void> {
    return this.command('resume');
  }

  undeploy(): Promise<void> {
    return this.command('undeploy');
  }

  /** Changes the code, the bindings or the settings, as `cdk deploy` would. What is not given stays. */
  async update(changes: FunctionOptions): Promise<void> {
    this.aws.assertOpen();
    const newCode = (changes.script ?? changes.entry ?? changes.definition) !== undefined;
    const options = {
      ...this.options,
      ...(newCode && { script: undefined, entry: undefined, definition: undefined }),
      ...changes,
    };
    // A new script for an export keeps the export's bindings and settings.
    const inherited = changes.script === undefined ? undefined : this.prepared.exported;
    const prepared = prepareFromOptions(options, inherited);
    await createTables(this.aws.dynamodb, options, prepared);
    if (await this.hasRevision()) await this.apply(prepared);
    this.options = options;
    this.prepared = prepared;
  }

  /** Hands the failures to the function again, and settles. */
  async replay(): Promise<void> {
    await this.command('replay');
    await this.settle();
  }

  /** Handles everything that can be handled now. */
  async settle(): Promise<void> {
    this.aws.assertOpen();
    await this.aws.settle();
    // After a backfill or a replay, a record older than the watermark is handled with the item's current state.
    // The clock moves past the watermark, so that each of the test's next changes arrives as it happened.
    const { watermarked } = await readControl(this.fn.state);
    const watermark = watermarked ? await readWatermark(this.fn.state) : 0;
    const wait = watermark + SECOND - this.aws.timeline.now();
    if (wait > 0) await this.aws.advance(wait);
  }

  /** Settles, moves the clock while timers fire and items expire in order, and settles again. */
  async advance(ms: number): Promise<void> {
    if (!(Number.isFinite(ms) && ms >= 0))
      throw new UserError(`advance takes milliseconds, from 0 up, and was given ${String(ms)}.`);
    await this.settle();
    await this.aws.advance(ms);
  }

  /** The virtual time. */
  async now(): Promise<Date> {
    return new Date(this.aws.timeline.now());
  }

  /** Replaces the faults that the local AWS injects. `'rough'` is a mix of all but outages. */
  async faults(given: Faults | 'rough'): Promise<void> {
    const faults = readFaults(given);
    this.aws.chance.faults = { ...faults, outages: faults.outages?.map((name) => this.table(name).name) };
    // A killed OnDeploy rightly fails its deploy. Under the mix, that would fail a user's test before it began.
    this.aws.chance.neverKilled = given === 'rough' ? this.fn.lambdaArn('onDeploy') : undefined;
  }

  async status(): Promise<Status> {
    return this.admin.status();
  }

  async timers(): Promise<PendingTimer[]> {
    return this.admin.timers();
  }

  async failures(): Promise<Failure[]> {
    return this.admin.failures();
  }

  async logs(): Promise<string[]> {
    return [...this.recording.lines];
  }

  /** The totals of the counts that go to CloudWatch. */
  async metrics(): Promise<Partial<Record<Metric, number>>> {
    return { ...this.recording.metrics };
  }

  /** The function's DynamoDB requests so far, on all its tables, and the units that AWS would bill for them. */
  async usage(): Promise<Usage> {
    return this.aws.dynamodb.meter.usage;
  }

  async close(): Promise<void> {
    await this.aws.close();
    this.fn.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async command(kind: Command): Promise<void> {
    await this.admin.operate({ kind });
  }

  private async hasRevision(): Promise<boolean> {
    const { revision } = await this.admin.status();
    return revision !== undefined;
  }

  private async apply(prepared: Prepared): Promise<void> {
    const { spec, code } = buildRevision(this.aws, prepared, NAME, { table: SOURCE });
    await this.fn.apply(spec, code);
  }

  private tableNamed<Doc>(name: string): SimulatedTable<Doc> {
    return new SimulatedTable(this.aws, name, () =>
      this.prepared.runtime === 'script' ? scriptCodec : moduleCodec,
    );
  }

  private get admin(): FunctionAdmin {
    this.aws.assertOpen();
    return this.fn.admin;
  }
}
