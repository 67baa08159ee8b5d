import { MessageChannel, type Worker } from 'node:worker_threads';
import type { Clock } from '../../core/clock.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import type { CallHandle, LoadResult } from '../../engine/calls/handlers.ts';
import type { OperationMessage } from '../../engine/calls/operations.ts';
import type { Revision } from '../../engine/state/control.ts';
import { ranOutOfMemory } from '../threads/memory.ts';
import { performForThread } from '../threads/operation-result.ts';
import type {
  FromThread,
  Assignment,
  Round,
  ScriptSource,
  SpeculativeRun,
  ThreadData,
  ToThread,
} from './messages.ts';
import type { Spawner } from './spawner.ts';

export interface ThreadOptions {
  readonly script: ScriptSource;
  readonly revision: Revision;
  readonly clock: Clock;
  readonly spawner: Spawner;
}

/**
 * The engine's end of a thread that holds a script. The thread does one job at a time. A script that spins or
 * runs out of memory costs only this thread, which can be terminated.
 */
export class ScriptThread {
  readonly loaded: Promise<LoadResult>;
  private readonly loading = deferred<LoadResult>();
  private readonly worker: Worker;
  private readonly clock: Clock;
  private readonly answerReady = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  private readonly answers = new MessageChannel();
  /** Resolves when the current job ends, with what the handler threw or why the thread died. */
  private jobEnded?: Deferred<SerializedError | undefined>;
  private causeOfDeath?: SerializedError;
  /** Set while the job is a call. */
  private call?: CallHandle;
  /** Set while the job is a round. */
  private onRun?: (run: SpeculativeRun) => void;

  constructor({ script, revision, clock, spawner }: ThreadOptions) {
    this.clock = clock;
    this.worker = spawner.spawn();
    const data: ThreadData = { script, revision, answerReady: this.answerReady, answers: this.answers.port2 };
    this.worker.postMessage(data, [data.answers]);
    this.worker.on('message', (message: FromThread) => this.receive(message));
    this.worker.on('error', (error) => {
      if (ranOutOfMemory(error)) this.die({ error: 'RangeError: The script ran out of memory.' });
      else this.die(serializeError(error));
    });
    this.worker.on('exit', () => this.die({ error: "The script's thread ended." }));
    this.loaded = this.keepProcessAliveFor(this.loading.promise);
  }

  get alive(): boolean {
    return this.causeOfDeath === undefined;
  }

  /** Runs one call, which may block. Resolves with what the handler threw, or with why the thread died. */
  async run(call: CallHandle): Promise<SerializedError | undefined> {
    const stop = (): void => void this.terminate();
    call.signal.addEventListener('abort', stop);
    this.call = call;
    const thrown = await this.runJob({ kind: 'call', trigger: call.trigger });
    this.call = undefined;
    call.signal.removeEventListener('abort', stop);
    return thrown;
  }

  /** Runs a round, and passes on its runs as they come. False if the thread died, or took more than `limitMs`. */
  async speculate(round: Round, limitMs: number, onRun: (run: SpeculativeRun) => void): Promise<boolean> {
    let ended = false;
    const stopWatchdog = this.clock.every(limitMs, () => {
      // If the engine's own thread was busy, the last report may be waiting to be read. It gets its turn first.
      setImmediate(() => {
        if (!ended) void this.terminate();
      });
    });
    this.onRun = onRun;
    const causeOfDeath = await this.runJob({ kind: 'round', round }).finally(stopWatchdog);
    this.onRun = undefined;
    ended = true;
    return causeOfDeath === undefined;
  }

  async terminate(): Promise<void> {
    this.die({ error: 'The script was stopped.' });
    await this.worker.terminate();
  }

  private async runJob(job: Assignment): Promise<SerializedError | undefined> {
    if (this.causeOfDeath) return this.causeOfDeath;
    this.jobEnded = deferred();
    const systemNow = Date.now();
    const skew = this.clock.now() - systemNow;
    this.worker.postMessage({ ...job, skew } satisfies ToThread);
    return this.keepProcessAliveFor(this.jobEnded.promise);
  }

  /** An idle thread must not keep the process from exiting, but one that owes a reply must. */
  private async keepProcessAliveFor<Reply>(reply: Promise<Reply>): Promise<Reply> {
    this.worker.ref();
    const result = await reply;
    this.worker.unref();
    return result;
  }

  private receive(message: FromThread): void {
    switch (message.kind) {
      case 'loaded':
        return this.loading.resolve(message.result);
      case 'operation':
        return this.serve(message.operation, message.blocked);
      case 'ended':
        return this.jobEnded?.resolve(message.thrown);
      case 'runs':
        for (const run of message.runs) this.onRun?.(run);
        if (message.last) this.jobEnded?.resolve(undefined);
    }
  }

  private serve(operation: OperationMessage, blocked: boolean): void {
    if (!this.call) return;
    void performForThread(this.call.operations, operation).then((result) => {
      if (!blocked) return;
      this.answers.port1.postMessage(result);
      Atomics.store(this.answerReady, 0, 1);
      Atomics.notify(this.answerReady, 0);
    });
  }

  /** A dying thread gives several signs, such as an error and then its exit. The first is the cause. */
  private die(cause: SerializedError): void {
    if (this.causeOfDeath) return;
    this.causeOfDeath = cause;
    this.answers.port1.close();
    this.loading.resolve(cause);
    this.jobEnded?.resolve(cause);
  }
}
