import { MessageChannel, type Worker } from 'node:worker_threads';
import { toResult } from '../threads/operation-result.ts';
import type { Call } from '../../engine/calls/call.ts';
import { perform } from '../../engine/calls/operations.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import type { Clock } from '../../core/clock.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import type { Revision } from '../../engine/state/control.ts';
import type { FromThread, ScriptSource, ThreadData, ToThread, SpeculativeRun, Round } from './messages.ts';
import type { Spawner } from './spawner.ts';

export interface ThreadOptions {
  readonly script: ScriptSource;
  readonly revision: Revision;
  readonly clock: Clock;
  readonly spawner: Spawner;
}

type Reply = Exclude<FromThread, { operation: unknown }> | { readonly died: SerializedError };

/** The engine's end of a thread that holds a script. Unlike a process's own thread, it can be stopped. */
export class ScriptThread {
  readonly loaded: Promise<SerializedError | ReadonlySet<string>>;
  alive = true;
  private readonly worker: Worker;
  private readonly clock: Clock;
  private readonly bell = new Int32Array(new SharedArrayBuffer(4));
  private readonly answers = new MessageChannel();
  private reply: Deferred<Reply> = deferred();
  private call?: Call;
  private onRun?: (run: SpeculativeRun) => void;

  constructor({ script, revision, clock, spawner }: ThreadOptions) {
    this.clock = clock;
    this.worker = spawner.spawn();
    this.worker.postMessage(
      { script, revision, bell: this.bell, answers: this.answers.port2 } satisfies ThreadData,
      [this.answers.port2],
    );
    this.worker.on('message', (message: FromThread) => this.receive(message));
    this.worker.on('error', (error: NodeJS.ErrnoException) =>
      this.die(
        error.code === 'ERR_WORKER_OUT_OF_MEMORY'
          ? { error: 'RangeError: The script ran out of memory.' }
          : serializeError(error),
      ),
    );
    this.worker.on('exit', () => this.die({ error: "The script's thread ended." }));
    this.loaded = this.nextReply().then((reply) => {
      const loaded = 'loaded' in reply ? reply.loaded : (reply as { died: SerializedError }).died;
      return Array.isArray(loaded) ? new Set(loaded) : loaded;
    });
  }

  /** Runs one call, which may block. */
  async run(call: Call): Promise<SerializedError | undefined> {
    const stop = (): void => void this.terminate();
    call.signal.addEventListener('abort', stop);
    this.call = call;
    const reply = await this.exchange({ run: call.trigger });
    this.call = undefined;
    call.signal.removeEventListener('abort', stop);
    return 'ended' in reply ? (reply.ended ?? undefined) : (reply as { died: SerializedError }).died;
  }

  /** Passes on the trials as they come. False if the thread died, or had to be stopped after `limitMs`. */
  async speculate(round: Round, limitMs: number, onRun: (run: SpeculativeRun) => void): Promise<boolean> {
    // An answer that is waiting behind a busy event loop gets its turn first.
    let answered = false;
    const watchdog = setTimeout(() => setImmediate(() => answered || void this.terminate()), limitMs);
    this.onRun = onRun;
    const reply = await this.exchange({ round });
    this.onRun = undefined;
    answered = true;
    clearTimeout(watchdog);
    return 'runs' in reply;
  }

  async terminate(): Promise<void> {
    this.die({ error: 'The script was stopped.' });
    await this.worker.terminate();
  }

  private exchange(message: { run: Call['trigger'] } | { round: Round }): Promise<Reply> {
    if (this.alive) this.reply = deferred();
    this.worker.postMessage({ ...message, skew: -Date.now() + this.clock.now() } satisfies ToThread);
    return this.nextReply();
  }

  private async nextReply(): Promise<Reply> {
    this.worker.ref();
    const reply = await this.reply.promise;
    this.worker.unref();
    return reply;
  }

  private receive(message: FromThread): void {
    if ('operation' in message) return this.serve(message);
    if ('runs' in message) for (const run of message.runs) this.onRun?.(run);
    if (!('runs' in message) || message.last) this.reply.resolve(message);
  }

  private serve({ operation, blocked }: Extract<FromThread, { operation: unknown }>): void {
    if (!this.call) return;
    void toResult(perform(this.call.operations, operation)).then((answer) => {
      if (!blocked) return;
      this.answers.port1.postMessage(answer);
      Atomics.store(this.bell, 0, 1);
      Atomics.notify(this.bell, 0);
    });
  }

  private die(thrown: SerializedError): void {
    if (!this.alive) return;
    this.alive = false;
    this.answers.port1.close();
    this.reply.resolve({ died: thrown });
    this.reply = deferred();
    this.reply.resolve({ died: thrown });
  }
}
