import { resolve } from 'node:path';
import { formatFinding } from '../../tooling/check/check.ts';
import { loadEntry } from '../../tooling/load/entry.ts';
import { messageOf, UserError } from '../../core/errors.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { readControl } from '../../engine/state/control.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import type { LocalCode } from '../simulator/code.ts';
import { LocalFunction } from '../simulator/local-function.ts';
import { prepare } from '../simulator/prepare.ts';
import { bind, type Overrides } from './bindings.ts';
import type { RefusingServer } from './refusing-server.ts';
import type { LogEntry } from '../../core/telemetry.ts';
import { DevLogGroup } from './log-group.ts';
import type { InferredBindings } from './inferred-bindings.ts';
import type { PlannedFunction } from './plan.ts';
import { FileWatcher } from './file-watcher.ts';
import { suspectFiles } from './suspect-files.ts';
import type { DevTables } from './tables.ts';

/** Hears what happens to each function, by its name. */
export interface Listener {
  logged(name: string, entry: LogEntry): void;
  warned(name: string, warning: string): void;
  /** A save, or the first deploy, has come to its end. */
  applied(name: string, outcome: { ok: boolean; message: string; ms: number }): void;
}

export interface DevServices {
  readonly aws: LocalAws;
  readonly tables: DevTables;
  readonly overrides: Overrides;
  readonly refusingServer: RefusingServer;
  readonly listener: Listener;
}

/** A function in `dev`, which follows its files. */
export class DevFunction {
  /** What its file called for when it was last read. */
  needs?: InferredBindings;
  private readonly fileWatcher = new FileWatcher(
    () => void this.redeploy(),
    (error) => this.warn(`Saves may go unnoticed: ${messageOf(error)}`),
  );
  private files: ReadonlySet<string>;
  private notes: readonly string[] = [];
  private work: Promise<void> = Promise.resolve();
  private queued = false;
  private closed = false;

  private constructor(
    private readonly plan: PlannedFunction,
    private readonly around: DevServices,
    readonly local: LocalFunction,
    readonly logGroup: DevLogGroup,
  ) {
    this.files = new Set([resolve(plan.entry)]);
  }

  static async create(plan: PlannedFunction, around: DevServices): Promise<DevFunction> {
    const { name, batchSize } = plan;
    const logGroup = new DevLogGroup(name, (entry) => around.listener.logged(name, entry));
    const local = await LocalFunction.create(around.aws, { name, batchSize, telemetry: logGroup });
    return new DevFunction(plan, around, local, logGroup);
  }

  get name(): string {
    return this.plan.name;
  }

  /** One runs at a time, and all the saves made meanwhile become one more. */
  redeploy(): Promise<void> {
    if (this.queued) return this.work;
    this.queued = true;
    return (this.work = this.work.then(() => this.attempt()));
  }

  /** Takes no more saves. It resolves when the one under way has ended, which closing the `LocalAws` hastens. */
  async close(): Promise<void> {
    this.closed = true;
    await this.work;
    await this.fileWatcher.close();
    this.local.close();
  }

  private async attempt(): Promise<void> {
    this.queued = false;
    if (this.closed) return;
    const startedAt = Date.now();
    const tell = (ok: boolean, message: string): void => {
      if (!this.closed) this.around.listener.applied(this.name, { ok, message, ms: Date.now() - startedAt });
    };
    try {
      await this.fileWatcher.watch(this.files);
      const [spec, code] = await this.build().catch((error: unknown) => this.explainUnbuilt(error));
      if (this.closed) code.discard?.();
      else tell(true, await this.local.apply(spec, code));
    } catch (error) {
      if (!(error instanceof UserError) && !this.closed) throw error;
      tell(false, messageOf(error));
    }
  }

  private async build(): Promise<[FunctionSpec, LocalCode]> {
    const { name, entry, source, environment } = this.plan;
    const { aws, tables, overrides, refusingServer } = this.around;
    this.needs = await this.plan.needs(loadEntry(entry));
    const { bindings, notes } = bind(this.needs, overrides, refusingServer);
    const prepared = prepare({ entry, function: this.plan.function, bindings, environment });
    for (const note of notes) if (!this.notes.includes(note)) this.warn(note);
    for (const finding of prepared.warnings) this.warn(formatFinding(finding));
    this.notes = notes;

    for (const binding of Object.values(prepared.spec.bindings))
      if (binding.kind === 'table') await tables.ensure(binding.table);
    for (const [id, value] of prepared.secrets) aws.secrets.set(id, value);
    const streamArn = aws.dynamodb.tables.get(source)?.stream?.arn ?? '';
    const code = prepared.code();
    this.files = new Set(
      [entry, ...(code.runtime === 'module' ? code.files : [])].map((file) => resolve(file)),
    );
    await this.fileWatcher.watch(this.files);
    const spec: FunctionSpec = {
      ...prepared.spec,
      name,
      code: code.id,
      source: { table: source, streamArn, keyspace: this.plan.keyspace ?? prepared.exported?.keyspace },
      settings: this.plan.settings ?? prepared.spec.settings,
    };
    return [spec, code];
  }

  /** The mend may be made in a file that was not imported before, or that does not exist yet. */
  private async explainUnbuilt(error: unknown): Promise<never> {
    if (!(error instanceof UserError)) throw error;
    const { files, incomplete } = suspectFiles(this.plan.entry);
    this.files = new Set([...this.files, ...files]);
    await this.fileWatcher.watch(this.files, incomplete);
    const { state } = await readControl(this.local.state);
    const aftermath =
      state === 'deployed' ? 'The earlier revision is still running.' : `The function stays ${state}.`;
    throw new UserError(`${error.message}\n${aftermath}`);
  }

  private warn(warning: string): void {
    this.around.listener.warned(this.name, warning);
  }
}
