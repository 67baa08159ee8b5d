import type { Clock } from '../../core/clock.ts';
import { serializeError } from '../../core/serialized-error.ts';
import type { CallHandle, Handlers, LoadResult } from '../../engine/calls/handlers.ts';
import type { Revision } from '../../engine/state/control.ts';
import { checkDefinition } from './check.ts';
import { ModuleRunner } from './runner.ts';

/** A module's handlers, run on the engine's own thread. */
export class ModuleHandlers implements Handlers {
  readonly runtime = 'module';
  private runner?: ModuleRunner;
  private loading?: Promise<LoadResult>;

  /** `exported` returns the module's default export, or rejects with the reason that it could not be imported. */
  constructor(
    private readonly exported: () => unknown,
    private readonly revision: Revision,
    private readonly clock: Clock,
  ) {}

  load(): Promise<LoadResult> {
    this.loading ??= this.createRunner().catch(serializeError);
    return this.loading;
  }

  run(call: CallHandle): void {
    // The engine runs no call before `load` has succeeded.
    this.runner!.run(call);
  }

  async close(): Promise<void> {}

  private async createRunner(): Promise<LoadResult> {
    const definition = checkDefinition(await this.exported());
    this.runner = new ModuleRunner(definition, this.revision, this.clock);
    return this.runner.handlerNames;
  }
}
