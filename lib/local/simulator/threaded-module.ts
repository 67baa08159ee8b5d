import { Worker } from 'node:worker_threads';
import { toResult } from '../../runtimes/threads/operation-result.ts';
import type { Call } from '../../engine/calls/call.ts';
import type { Handlers } from '../../engine/calls/handlers.ts';
import { perform } from '../../engine/calls/operations.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { deferred } from '../../core/deferred.ts';
import type { Revision } from '../../engine/state/control.ts';
import { timedOut } from '../aws/lambda.ts';
import type { FromModule, ModuleThreadData, ToModule } from './module-thread.ts';

const PING_MS = 50;

export interface ThreadedModuleOptions {
  /** The bundle of the module with `module-thread.ts`. */
  readonly file: string;
  readonly revision: Revision;
  readonly skew: Float64Array;
  readonly environment: Readonly<Record<string, string>>;
  readonly memoryMb: number;
  readonly kill: (cause: Error) => void;
}

/**
 * On Lambda a module shares the engine's thread, and one that spins or crashes takes the process with it.
 * Here it has a thread, so that the same fate can befall its stand-in process and not the user's.
 */
export class ThreadedModule implements Handlers {
  private readonly worker: Worker;
  private readonly loaded = deferred<SerializedError | ReadonlySet<string>>();
  private readonly calls = new Map<number, Call>();
  private readonly watchdog = setInterval(() => this.ping(), PING_MS).unref();
  private callCount = 0;
  private silentMs = 0;
  /** Set once a call has started. */
  private limitMs = Infinity;

  constructor(private readonly options: ThreadedModuleOptions) {
    const { file, revision, skew, environment, memoryMb, kill } = options;
    const workerData: ModuleThreadData = { revision, skew };
    const resourceLimits = { maxOldGenerationSizeMb: Math.floor(memoryMb / 3) };
    this.worker = new Worker(file, {
      workerData,
      env: environment,
      execArgv: ['--enable-source-maps'],
      resourceLimits,
    });
    this.worker.on('message', (message: FromModule) => this.receive(message));
    this.worker.on('error', (error: NodeJS.ErrnoException) => {
      const name = error?.code === 'ERR_WORKER_OUT_OF_MEMORY' ? 'Runtime.OutOfMemory' : 'Runtime.ExitError';
      kill(Object.assign(new Error(String(error)), { name }));
    });
    this.worker.on('exit', (code) =>
      kill(
        Object.assign(new Error(`The module ended its process with code ${code}.`), {
          name: 'Runtime.ExitError',
        }),
      ),
    );
  }

  load(): Promise<SerializedError | ReadonlySet<string>> {
    return this.loaded.promise;
  }

  run(call: Call): void {
    const id = this.callCount++;
    const { settings } = this.options.revision.spec;
    this.limitMs = call.trigger.kind === 'deploy' ? settings.onDeployTimeoutMs : settings.timeoutMs;
    this.calls.set(id, call);
    call.signal.addEventListener('abort', () => this.calls.delete(id) && this.send({ call: id }));
    this.send({ call: id, trigger: call.trigger });
  }

  async close(): Promise<void> {
    clearInterval(this.watchdog);
    await this.worker.removeAllListeners('exit').terminate();
  }

  private receive(message: FromModule): void {
    this.silentMs = 0;
    if (message === 'pong') return;
    if ('loaded' in message)
      return this.loaded.resolve(Array.isArray(message.loaded) ? new Set(message.loaded) : message.loaded);
    const running = this.calls.get(message.call);
    if ('ended' in message) return running?.finish(message.ended);
    if (running)
      void toResult(perform(running.operations, message.operation)).then((answer) =>
        this.send({ request: message.request, answer }),
      );
  }

  /** Lambda's own timeout would end a module that never yields. This does not wait for that. */
  private ping(): void {
    if (this.limitMs === Infinity) return;
    if (this.silentMs === 0) this.send('ping');
    // On Lambda the engine stands still with the module, so no call times out while the thread is silent.
    if (this.silentMs === PING_MS) this.freeze();
    if ((this.silentMs += PING_MS) > this.limitMs + 4 * PING_MS) this.options.kill(timedOut(this.limitMs));
  }

  private freeze(): void {
    const thaw = new Promise((resolve) => this.worker.once('message', resolve));
    for (const call of this.calls.values()) void call.queue(thaw);
  }

  private send(message: ToModule): void {
    this.worker.postMessage(message);
  }
}
