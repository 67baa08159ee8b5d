import { isStateful } from '../../core/spec/spec.ts';
import type { CallHandle, Handlers, LoadResult } from '../../engine/calls/handlers.ts';
import { Pool } from './pool.ts';
import { RoundScheduler } from './round-scheduler.ts';
import type { ThreadOptions } from './script-thread.ts';

/**
 * The script runtime. A call first runs speculatively, in rounds with the rest of its batch. It gets a thread to
 * itself only if it must wait for a request of its own.
 */
export class ScriptHandlers implements Handlers {
  readonly runtime = 'script';
  private readonly pool: Pool;
  private readonly scheduler: RoundScheduler;
  private loading?: Promise<LoadResult>;

  constructor(options: ThreadOptions) {
    this.pool = new Pool(options);
    this.scheduler = new RoundScheduler({
      pool: this.pool,
      isStateful: isStateful(options.revision.spec),
      // An update's old image is as large as its new one, and few scripts look at it.
      usesPrevious: options.script.source.includes('previous'),
      runBlocking: (call) => this.runBlocking(call),
    });
  }

  load(): Promise<LoadResult> {
    this.loading ??= this.pool.start().then((loaded) => {
      // A failure is not kept, so the next invocation tries again.
      if ('error' in loaded) this.loading = undefined;
      return loaded;
    });
    return this.loading;
  }

  run(call: CallHandle): void {
    // OnDeploy runs at most once, so it never runs speculatively. A resumed call needs the engine for every answer.
    if (call.trigger.kind === 'deploy' || call.resumed) this.runBlocking(call);
    else this.scheduler.schedule(call);
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private runBlocking(call: CallHandle): void {
    call.enterQueue();
    const ended = this.pool.lend(async (thread) => {
      call.leaveQueue();
      const mayStart = await call.mayStart();
      return mayStart ? thread.run(call) : undefined;
    });
    ended.then(
      (thrown) => call.finish(thrown),
      (error: unknown) => call.interrupt(error),
    );
  }
}
