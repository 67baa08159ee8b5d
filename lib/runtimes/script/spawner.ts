import { Worker } from 'node:worker_threads';
import { ignore } from '../../core/deferred.ts';
import { heapLimits } from '../threads/memory.ts';

/** Starts the threads that scripts run in. A new thread does nothing until it is sent its script. */
export class Spawner {
  private spare?: Worker;

  /** `source` is the bundled text of `thread.ts`, and `memoryMb` the memory of the whole process. */
  constructor(
    private readonly source: string,
    readonly memoryMb: number,
  ) {}

  /** Starts a thread in advance, so that it is ready by the time the gate has been read. */
  prepare(): this {
    this.spare = this.spawn();
    this.spare.on('error', ignore);
    this.spare.on('exit', () => {
      this.spare = undefined;
    });
    this.spare.unref();
    return this;
  }

  spawn(): Worker {
    const { spare } = this;
    this.spare = undefined;
    const resourceLimits = heapLimits(this.memoryMb);
    return spare ?? new Worker(this.source, { eval: true, resourceLimits, env: {}, execArgv: [] });
  }
}
