import { deferred, type Deferred } from '../../core/deferred.ts';
import { Interrupted } from '../../core/errors.ts';
import type { LoadResult } from '../../engine/calls/handlers.ts';
import { ScriptThread, type ThreadOptions } from './script-thread.ts';

/** An idle thread takes about 8 MB. The rest is room for what its script holds. */
const MB_PER_THREAD = 32;
const MAX_THREADS = 64;
/** Starting a thread takes a processor for about 30 ms, so only a few start at once. */
const MAX_STARTING = 2;

type ThreadJob<Result> = (thread: ScriptThread) => Promise<Result>;

/** A script's threads. There is one until calls block, and then as many as they keep busy, up to a limit. */
export class Pool {
  private readonly threads = new Set<ScriptThread>();
  private readonly idle: ScriptThread[] = [];
  /** The jobs that wait for a thread, in order of arrival. */
  private readonly waiting: Deferred<ScriptThread>[] = [];
  /** The job that gets the next thread, ahead of those. */
  private urgent?: Deferred<ScriptThread>;
  private readonly limit: number;
  private starting = 0;
  private closed = false;

  constructor(private readonly options: ThreadOptions) {
    const fitInMemory = Math.floor(options.spawner.memoryMb / MB_PER_THREAD);
    this.limit = Math.max(1, Math.min(MAX_THREADS, fitInMemory));
  }

  /** Starts the first thread. */
  start(): Promise<LoadResult> {
    return this.addThread();
  }

  /** Gives `job` a thread to itself, once one is free. Rejects if the pool closes or a new thread fails to load. */
  lend<Result>(job: ThreadJob<Result>): Promise<Result> {
    const turn = deferred<ScriptThread>();
    this.waiting.push(turn);
    return this.runInTurn(turn.promise, job);
  }

  /**
   * As `lend`, but the job goes first and may have one thread beyond the limit. That keeps rounds going while
   * blocked calls hold all the other threads. Only one such job may wait at a time.
   */
  lendUrgently<Result>(job: ThreadJob<Result>): Promise<Result> {
    this.urgent = deferred();
    return this.runInTurn(this.urgent.promise, job);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.dispatch();
    await Promise.all(Array.from(this.threads, (thread) => thread.terminate()));
  }

  private async runInTurn<Result>(turn: Promise<ScriptThread>, job: ThreadJob<Result>): Promise<Result> {
    this.dispatch();
    const thread = await turn;
    try {
      return await job(thread);
    } finally {
      this.idle.push(thread);
      this.dispatch();
    }
  }

  /** Matches jobs with threads. It is called whenever either has changed. */
  private dispatch(): void {
    if (this.closed) return this.refuseAll('The worker is closing.');
    for (const thread of this.threads) {
      if (!thread.alive) this.threads.delete(thread);
    }
    this.handOutIdleThreads();
    this.startNeededThreads();
  }

  private handOutIdleThreads(): void {
    while (this.urgent || this.waiting.length > 0) {
      // The thread that was used last goes first, since it may still hold the triggers of the last round.
      const thread = this.idle.pop();
      if (!thread) return;
      if (!thread.alive) continue;
      const turn = this.urgent ?? this.waiting.shift();
      this.urgent = undefined;
      turn?.resolve(thread);
    }
  }

  private startNeededThreads(): void {
    const urgentJobs = this.urgent ? 1 : 0;
    const wanted = Math.min(MAX_STARTING, this.waiting.length + urgentJobs);
    const limit = this.limit + urgentJobs;
    while (this.starting < wanted && this.threads.size < limit) void this.addThread();
  }

  private async addThread(): Promise<LoadResult> {
    const thread = new ScriptThread(this.options);
    this.threads.add(thread);
    this.starting++;
    const loaded = await thread.loaded;
    this.starting--;
    if ('error' in loaded) {
      void thread.terminate();
      this.refuseAll(`The script did not load: ${loaded.error}`);
    } else {
      this.idle.push(thread);
    }
    this.dispatch();
    return loaded;
  }

  private refuseAll(reason: string): void {
    this.urgent?.reject(new Interrupted(reason));
    this.urgent = undefined;
    for (const turn of this.waiting.splice(0)) turn.reject(new Interrupted(reason));
  }
}
