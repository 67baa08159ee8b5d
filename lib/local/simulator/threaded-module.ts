import { Worker } from 'node:worker_threads';
import { heapLimits, ranOutOfMemory } from '../../runtimes/threads/memory.ts';
import { performForThread } from '../../runtimes/threads/operation-result.ts';
import type { CallHandle, Handlers, LoadResult } from '../../engine/calls/handlers.ts';
import { deferred } from '../../core/deferred.ts';
import type { Revision } from '../../engine/state/control.ts';
import { timedOut } from '../aws/lambda.ts';
import type { FromModule, ModuleThreadData, ToModule } from './module-thread.ts';

const PING_MS = 50;
/** How long past its timeout a silent thread is left alive. */
const GRACE_MS = 4 * PING_MS;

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
 * Here it has a thread of its own, so it kills only its stand-in process, and the user's process lives on.
 */
export class ThreadedModule implements Handlers {
  readonly runtime = 'module';
  private readonly worker: Worker;
  private readonly loaded = deferred<LoadResult>();
  private readonly calls = new Map<number, CallHandle>();
  private readonly watchdog = setInterval(() => this.ping(), PING_MS).unref();
  private callCount = 0;
  private silentMs = 0;
  /** How long the thread may stay silent. There is no limit until a call has started. */
  private limitMs = Infinity;

  constructor(private readonly options: ThreadedModuleOptions) {
    const { file, revision, skew, environment, memoryMb, kill } = options;
    const workerData: ModuleThreadData = { revision, skew };
    this.worker = new Worker(file, {
      workerData,
      env: environment,
      execArgv: ['--enable-source-maps'],
      resourceLimits: heapLimits(memoryMb),
    });
    this.worker.on('message', (message: FromModule) => this.receive(message));
    this.worker.on('error', (error) => {
      const name = ranOutOfMemory(error) ? 'Runtime.OutOfMemory' : 'Runtime.ExitError';
      kill(lambdaError(name, String(error)));
    });
    this.worker.on('exit', (code) => {
      kill(lambdaError('Runtime.ExitError', `The module ended its process with code ${code}.`));
    });
  }

  load(): Promise<LoadResult> {
    return this.loaded.promise;
  }

  run(call: CallHandle): void {
    const id = this.callCount++;
    const { settings } = this.options.revision.spec;
    this.limitMs = call.trigger.kind === 'deploy' ? settings.onDeployTimeoutMs : settings.timeoutMs;
    this.calls.set(id, call);
    call.signal.addEventListener('abort', () => {
      this.calls.delete(id);
      this.send({ kind: 'stop', call: id });
    });
    this.send({ kind: 'run', call: id, trigger: call.trigger });
  }

  async close(): Promise<void> {
    clearInterval(this.watchdog);
    await this.worker.removeAllListeners('exit').terminate();
  }

  private receive(message: FromModule): void {
    this.silentMs = 0;
    if (message.kind === 'pong') return;
    if (message.kind === 'loaded') return this.loaded.resolve(message.result);
    const call = this.calls.get(message.call);
    if (!call) return;
    if (message.kind === 'ended') return call.finish(message.thrown);
    void performForThread(call.operations, message.operation).then((result) =>
      this.send({ kind: 'answer', request: message.request, result }),
    );
  }

  /** Kills the process of a module that never yields. Lambda would too, but only at its own, longer timeout. */
  private ping(): void {
    if (this.limitMs === Infinity) return;
    if (this.silentMs === 0) this.send({ kind: 'ping' });
    if (this.silentMs === PING_MS) this.pauseTimeouts();
    this.silentMs += PING_MS;
    if (this.silentMs > this.limitMs + GRACE_MS) this.options.kill(timedOut(this.limitMs));
  }

  /** On Lambda the engine stands still with a busy module, so no call may time out while the thread is silent. */
  private pauseTimeouts(): void {
    const nextMessage = new Promise((resolve) => this.worker.once('message', resolve));
    for (const call of this.calls.values()) void call.queue(nextMessage);
  }

  private send(message: ToModule): void {
    this.worker.postMessage(message);
  }
}

/** An error under the name that Lambda gives to the death of a process. */
function lambdaError(name: string, message: string): Error {
  return Object.assign(new Error(message), { name });
}
