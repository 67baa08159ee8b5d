import { Worker } from 'node:worker_threads';
import { ignore } from '../../core/deferred.ts';

/** Starts the threads that scripts run in. A new thread waits to be told its script. */
export class Spawner {
  private spare?: Worker;

  /** `source` is the bundled text of `thread.ts`, and `memoryMb` the memory of the whole process. */
  constructor(
    private readonly source: string,
    readonly memoryMb: number,
  ) {}

  /** Starts one ahead of need, so that it is up by the time the gate has been read. */
  prepare(): this {
    this.spare = this.spawn()
      .on('error', ignore)
      .on('exit', () => (this.spare = undefined));
    this.spare.unref();
    return this;
  }

  spawn(): Worker {
    const { spare } = this;
    this.spare = undefined;
    const resourceLimits = { maxOldGenerationSizeMb: Math.floor(this.memoryMb / 3) };
    return spare ?? new Worker(this.source, { eval: true, resourceLimits, env: {}, execArgv: [] });
  }
}
