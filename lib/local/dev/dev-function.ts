import { resolve } from 'node:path';
import { formatFinding } from '../../tooling/check/check.ts';
import { loadEntry } from '../../tooling/load/entry.ts';
import type { InferredBindings } from '../../tooling/load/infer-bindings.ts';
import { messageOf, UserError } from '../../core/errors.ts';
import { readControl } from '../../engine/state/control.ts';
import type { LocalAws } from '../aws/local-aws.ts';
import { LocalFunction } from '../simulator/local-function.ts';
import { buildRevision, prepare, type LocalRevision, type Prepared } from '../simulator/prepare.ts';
import { LocalSecrets } from '../simulator/secrets.ts';
import { boundTables } from '../simulator/table-names.ts';
import { bind, type Overrides } from './bindings.ts';
import type { RefusingServer } from './refusing-server.ts';
import type { LogEntry } from '../../core/telemetry.ts';
import { DevLogGroup } from './log-group.ts';
import { inferBindings } from './inferred-bindings.ts';
import type { PlannedFunction } from './plan.ts';
import { FileWatcher } from './file-watcher.ts';
import { filesToFix } from './files-to-fix.ts';
import type { DevTables } from './tables.ts';

/** Is told what happens to each function. `name` is the function's. */
export interface Listener {
  logged(name: string, entry: LogEntry): void;
  warned(name: string, warning: string): void;
  /** The first deploy, or one that a save started, has ended. */
  applied(name: string, outcome: { ok: boolean; message: string; ms: number }): void;
}

export interface DevServices {
  readonly aws: LocalAws;
  readonly tables: DevTables;
  readonly overrides: Overrides;
  readonly refusingServer: RefusingServer;
  readonly listener: Listener;
}

/** A function in `dev`. It is deployed again whenever one of its files is saved. */
export class DevFunction {
  /** The bindings that its file called for when it was last read. */
  inferredBindings?: InferredBindings;
  private readonly fileWatcher = new FileWatcher(
    () => void this.redeploy(),
    (error) => this.warn(`Saves may go unnoticed: ${messageOf(error)}`),
  );
  private files: ReadonlySet<string>;
  /** The last notes on its bindings, which the next save does not repeat. */
  private notes: readonly string[] = [];
  private work: Promise<void> = Promise.resolve();
  private queued = false;
  private closed = false;

  private constructor(
    private readonly plan: PlannedFunction,
    private readonly services: DevServices,
    readonly local: LocalFunction,
    readonly logGroup: DevLogGroup,
  ) {
    this.files = new Set([resolve(plan.entry)]);
  }

  static async create(plan: PlannedFunction, services: DevServices): Promise<DevFunction> {
    const { name, batchSize } = plan;
    const logGroup = new DevLogGroup(name, (entry) => services.listener.logged(name, entry));
    const local = await LocalFunction.create(services.aws, { name, batchSize, telemetry: logGroup });
    return new DevFunction(plan, services, local, logGroup);
  }

  get name(): string {
    return this.plan.name;
  }

  /** One deploy runs at a time. All the saves that are made while it runs lead to a single further deploy. */
  redeploy(): Promise<void> {
    if (!this.queued) {
      this.queued = true;
      this.work = this.work.then(() => this.deploy());
    }
    return this.work;
  }

  /** Ignores further saves, and waits for a deploy that is under way. Closing the `LocalAws` ends that one sooner. */
  async close(): Promise<void> {
    this.closed = true;
    await this.work;
    await this.fileWatcher.close();
    this.local.close();
  }

  private async deploy(): Promise<void> {
    this.queued = false;
    if (this.closed) return;
    const startedAt = Date.now();
    const report = (ok: boolean, message: string): void => {
      if (!this.closed)
        this.services.listener.applied(this.name, { ok, message, ms: Date.now() - startedAt });
    };
    try {
      await this.fileWatcher.watch(this.files);
      const { spec, code } = await this.build().catch((error: unknown) => this.failBuild(error));
      if (this.closed) {
        code.discard?.();
        return;
      }
      const message = await this.local.apply(spec, code);
      report(true, message);
    } catch (error) {
      if (!(error instanceof UserError) && !this.closed) throw error;
      report(false, messageOf(error));
    }
  }

  private async build(): Promise<LocalRevision> {
    const { name, entry, source, keyspace } = this.plan;
    const { aws, tables } = this.services;
    const prepared = await this.readAndCheck();
    for (const table of Object.values(boundTables(prepared.bindings))) await tables.ensure(table);
    const revision = buildRevision(aws, prepared, name, { table: source, keyspace });

    const imported = revision.code.runtime === 'module' ? revision.code.files : [];
    this.files = new Set([entry, ...imported].map((file) => resolve(file)));
    await this.fileWatcher.watch(this.files);
    return revision;
  }

  private async readAndCheck(): Promise<Prepared> {
    const { plan } = this;
    const { overrides, refusingServer } = this.services;
    const entry = loadEntry(plan.entry);
    const secrets = new LocalSecrets();
    this.inferredBindings = await inferBindings(entry, plan, secrets);
    const { bindings, notes } = bind(this.inferredBindings, { overrides, refusingServer, secrets });
    const { settings, environment } = plan;
    const prepared = prepare({ entry, function: plan.function, bindings, secrets, settings, environment });

    for (const note of notes) if (!this.notes.includes(note)) this.warn(note);
    this.notes = notes;
    for (const finding of prepared.warnings) this.warn(formatFinding(finding));
    return prepared;
  }

  /**
   * Rethrows the error with the state that the function is left in. It first watches more files, because the user may
   * make the fix in a file that was not imported before, or that does not exist yet.
   */
  private async failBuild(error: unknown): Promise<never> {
    if (!(error instanceof UserError)) throw error;
    const { files, incomplete } = filesToFix(this.plan.entry);
    this.files = new Set([...this.files, ...files]);
    await this.fileWatcher.watch(this.files, incomplete);
    const { state } = await readControl(this.local.state);
    const aftermath =
      state === 'deployed' ? 'The earlier revision is still running.' : `The function stays ${state}.`;
    throw new UserError(`${error.message}\n${aftermath}`);
  }

  private warn(warning: string): void {
    this.services.listener.warned(this.name, warning);
  }
}
