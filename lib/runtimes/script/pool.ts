import { deferred, type Deferred } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import { ScriptThread, type ThreadOptions } from './script-thread.ts';

/** An idle thread takes about 8 MB. The rest is room for what its script holds. */
const MB_PER_THREAD = 32;
const MAX_THREADS = 64;
/** Starting a thread takes a processor for about 30 ms. */
const MAX_STARTING = 2;

/** A script's threads. There is one until calls block, and then as many as they keep busy. */
export class Pool {
  private readonly threads = new Set<ScriptThread>();
  private readonly idle: ScriptThread[] = [];
  private readonly waiting: Deferred<ScriptThread>[] = [];
  private readonly limit: number;
  private urgent?: Deferred<ScriptThread>;
  private starting = 0;
  private closed = false;

  constructor(private readonly options: ThreadOptions) {
    this.limit = Math.max(1, Math.min(MAX_THREADS, Math.floor(options.spawner.memoryMb / MB_PER_THREAD)));
  }

  /** Starts the first thread. */
  start(): ScriptThread['loaded'] {
    return this.grow();
  }

  /** Lends a thread for `job`. One `urgent` job at a time goes first, and may have a thread beyond the limit. */
  async lend<T>(job: (thread: ScriptThread) => Promise<T>, urgent = false): Promise<T> {
    const turn = deferred<ScriptThread>();
    if (urgent) this.urgent = turn;
    else this.waiting.push(turn);
    this.dispatch();
    const thread = await turn.promise;
    try {
      return await job(thread);
    } finally {
      this.idle.push(thread);
      this.dispatch();
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    this.dispatch();
    await Promise.all(Array.from(this.threads, (thread) => thread.terminate()));
  }

  private dispatch(): void {
    if (this.closed) return this.refuseAll('The worker is closing.');
    for (const thread of this.threads) if (!thread.alive) this.threads.delete(thread);
    while ((this.urgent ?? this.waiting.length > 0) && this.idle.length > 0) {
      const thread = this.idle.pop()!;
      if (!thread.alive) continue;
      (this.urgent ?? this.waiting.shift()!).resolve(thread);
      this.urgent = undefined;
    }
    const spare = this.urgent ? 1 : 0;
    while (
      this.starting < Math.min(MAX_STARTING, this.waiting.length + spare) &&
      this.threads.size < this.limit + spare
    )
      void this.grow();
  }

  private async grow(): ScriptThread['loaded'] {
    const thread = new ScriptThread(this.options);
    this.threads.add(thread);
    this.starting++;
    const loaded = await thread.loaded;
    this.starting--;
    if ('error' in loaded) {
      void thread.terminate();
      this.refuseAll(`The script did not load: ${loaded.error}`);
    } else this.idle.push(thread);
    this.dispatch();
    return loaded;
  }

  private refuseAll(reason: string): void {
    for (const turn of [this.urgent, ...this.waiting.splice(0)]) turn?.reject(new Interrupted(reason));
    this.urgent = undefined;
  }
}
