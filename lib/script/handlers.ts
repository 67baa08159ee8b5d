import type { Call } from '../calls/call.ts';
import type { Handlers } from '../calls/handlers.ts';
import type { Thrown } from '../calls/thrown.ts';
import { deferred } from '../deferred.ts';
import { Pool } from './pool.ts';
import type { ThreadOptions } from './script-thread.ts';
import { Waves } from './waves.ts';

/** A script's handlers. A call is tried out with the rest of its batch, and gets a thread only if it must block. */
export class ScriptHandlers implements Handlers {
  private readonly pool: Pool;
  private readonly waves: Waves;
  private loading?: Promise<Thrown | ReadonlySet<string>>;

  constructor(options: ThreadOptions) {
    this.pool = new Pool(options);
    // An update's old image is as large as its new one, and few scripts look at it.
    const usesPrevious = options.script.source.includes('previous');
    this.waves = new Waves(this.pool, (trigger) =>
      usesPrevious || trigger.kind !== 'change' || !trigger.item || !trigger.previous
        ? trigger
        : { ...trigger, previous: undefined },
    );
  }

  load(): Promise<Thrown | ReadonlySet<string>> {
    this.loading ??= this.pool.start().then((loaded) => {
      if ('error' in loaded) this.loading = undefined;
      return loaded;
    });
    return this.loading;
  }

  async run(call: Call): Promise<Thrown | undefined> {
    const tried = call.trigger.kind === 'deploy' ? 'blocks' : await call.queue(this.waves.try(call));
    if (tried !== 'blocks') return tried.thrown;
    const lent = deferred();
    void call.queue(lent.promise);
    return this.pool.lend(async (thread) => {
      lent.resolve();
      return (await call.mayStart()) ? thread.run(call) : undefined;
    });
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
