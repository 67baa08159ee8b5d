// Runs in the thread that holds a module in local mode.
import { parentPort, workerData } from 'node:worker_threads';
import { fromResult, type OperationResult } from '../../runtimes/threads/operation-result.ts';
import type { AsyncOperations, OperationMessage } from '../../engine/calls/operations.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import { checkDefinition } from '../../runtimes/module/check.ts';
import { ModuleRunner } from '../../runtimes/module/runner.ts';
import type { Revision } from '../../engine/state/control.ts';

export interface ModuleThreadData {
  readonly revision: Revision;
  readonly skew: Float64Array;
}

export type ToModule =
  | { readonly call: number; readonly trigger?: Trigger }
  | { readonly request: number; readonly answer: OperationResult }
  | 'ping';

export type FromModule =
  | { readonly loaded: string[] | SerializedError }
  | { readonly call: number; readonly request: number; readonly operation: OperationMessage }
  | { readonly call: number; readonly ended: SerializedError | undefined }
  | 'pong';

const send = (message: FromModule): void => parentPort!.postMessage(message);
const calls = new Map<number, AbortController>();
const requests = new Map<number, Deferred<OperationResult>>();
let requestCount = 0;

export async function serveModule(load: () => Promise<{ default?: unknown }>): Promise<void> {
  const { revision, skew } = workerData as ModuleThreadData;
  try {
    const runner = new ModuleRunner(
      checkDefinition((await load()).default),
      revision,
      () => Date.now() + skew[0]!,
    );
    parentPort!.on('message', (message: ToModule) => receive(runner, message));
    send({ loaded: [...runner.handlers.keys()] });
  } catch (error) {
    send({ loaded: serializeError(error) });
  }
}

function receive(runner: ModuleRunner, message: ToModule): void {
  if (message === 'ping') return send('pong');
  if ('call' in message)
    return message.trigger
      ? void run(runner, message.call, message.trigger)
      : calls.get(message.call)?.abort();
  requests.get(message.request)?.resolve(message.answer);
}

async function run(runner: ModuleRunner, call: number, trigger: Trigger): Promise<void> {
  const controller = new AbortController();
  const outstanding = new Map<number, Promise<unknown>>();
  const ask = (...operation: unknown[]): Promise<unknown> => {
    const [request, answer] = [requestCount++, deferred<OperationResult>()];
    requests.set(request, answer);
    const forget = (): boolean => requests.delete(request) && outstanding.delete(request);
    outstanding.set(request, answer.promise.then(forget));
    send({ call, request, operation: operation as OperationMessage });
    return answer.promise.then(fromResult);
  };
  calls.set(call, controller);
  controller.signal.addEventListener('abort', () => [
    calls.delete(call),
    ...Array.from(outstanding.keys(), (request) => requests.delete(request)),
  ]);
  const operations = new Proxy({} as AsyncOperations, { get: (_, name) => ask.bind(undefined, name) });
  const ended = await new Promise<SerializedError | undefined>((finish) =>
    runner.run({ trigger, operations, signal: controller.signal, finish }),
  );
  while (outstanding.size > 0) await Promise.all(outstanding.values()).then(() => new Promise(setImmediate));
  send({ call, ended });
}
