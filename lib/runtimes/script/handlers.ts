import type { Call } from '../../engine/calls/call.ts';
import type { Handlers } from '../../engine/calls/handlers.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { Pool } from './pool.ts';
import type { ThreadOptions } from './script-thread.ts';
import { RoundScheduler } from './round-scheduler.ts';

/** A script's handlers. A call is tried out with the rest of its batch, and gets a thread only if it must block. */
export class ScriptHandlers implements Handlers {
  private readonly pool: Pool;
  private readonly scheduler: RoundScheduler;
  private loading?: Promise<SerializedError | ReadonlySet<string>>;

  constructor(options: ThreadOptions) {
    this.pool = new Pool(options);
    // An update's old image is as large as its new one, and few scripts look at it.
    const usesPrevious = options.script.source.includes('previous');
    this.scheduler = new RoundScheduler(this.pool, usesPrevious, (call) => this.runBlocking(call));
  }

  load(): Promise<SerializedError | ReadonlySet<string>> {
    this.loading ??= this.pool.start().then((loaded) => {
      if ('error' in loaded) this.loading = undefined;
      return loaded;
    });
    return this.loading;
  }

  run(call: Call): void {
    if (call.trigger.kind === 'deploy') this.runBlocking(call);
    else this.scheduler.try(call);
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private runBlocking(call: Call): void {
    call.enterQueue();
    this.pool
      .lend(async (thread) => {
        call.leaveQueue();
        return (await call.mayStart()) ? thread.run(call) : undefined;
      })
      .then(
        (thrown) => call.finish(thrown),
        (error: unknown) => call.stop({ kind: 'interrupted', error }),
      );
  }
}
