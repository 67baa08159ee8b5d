import type { Call } from '../../engine/calls/call.ts';
import type { Handlers } from '../../engine/calls/handlers.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import type { Clock } from '../../core/clock.ts';
import type { Revision } from '../../engine/state/control.ts';
import { checkDefinition } from './check.ts';
import { ModuleRunner } from './runner.ts';

/** A module's handlers, run on the engine's own thread. */
export class ModuleHandlers implements Handlers {
  private runner?: ModuleRunner;
  private loading?: Promise<SerializedError | ReadonlySet<string>>;

  /** `exported` gives the module's default export, or rejects with why it could not be imported. */
  constructor(
    private readonly exported: () => unknown,
    private readonly revision: Revision,
    private readonly clock: Clock,
  ) {}

  load(): Promise<SerializedError | ReadonlySet<string>> {
    const load = async (): Promise<ReadonlySet<string>> => {
      this.runner = new ModuleRunner(checkDefinition(await this.exported()), this.revision, () =>
        this.clock.now(),
      );
      return new Set(this.runner.handlers.keys());
    };
    return (this.loading ??= load().catch(serializeError));
  }

  run(call: Call): void {
    this.runner!.run(call);
  }

  async close(): Promise<void> {}
}
