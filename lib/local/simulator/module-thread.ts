// Runs in the thread that holds a module in local mode. `ThreadedModule` is the other end.
import { setImmediate } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { systemClock } from '../../core/clock.ts';
import { deferred, type Deferred } from '../../core/deferred.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { AsyncOperations, OperationMessage } from '../../engine/calls/operations.ts';
import type { Revision } from '../../engine/state/control.ts';
import { checkDefinition } from '../../runtimes/module/check.ts';
import { ModuleRunner } from '../../runtimes/module/runner.ts';
import { forwardOperations } from '../../runtimes/threads/forward.ts';
import type { CodeLoaded, HandlerEnded, OperationAsked } from '../../runtimes/threads/messages.ts';
import { unwrapResult, type OperationResult } from '../../runtimes/threads/operation-result.ts';

export interface ModuleThreadData {
  readonly revision: Revision;
  /** Shared memory. Its one element says how far the simulator's clock is ahead of the system's. */
  readonly skew: Float64Array;
}

export type ToModule =
  | { readonly kind: 'run'; readonly call: number; readonly trigger: Trigger }
  | { readonly kind: 'stop'; readonly call: number }
  | { readonly kind: 'answer'; readonly request: number; readonly result: OperationResult }
  | { readonly kind: 'ping' };

export type FromModule =
  | CodeLoaded
  | (OperationAsked & { readonly call: number; readonly request: number })
  | (HandlerEnded & { readonly call: number })
  | { readonly kind: 'pong' };

const calls = new Map<number, AbortController>();
const requests = new Map<number, Deferred<OperationResult>>();
let requestCount = 0;

export async function serveModule(load: () => Promise<{ default?: unknown }>): Promise<void> {
  const { revision, skew } = workerData as ModuleThreadData;
  const clock = { ...systemClock, now: (): number => Date.now() + skew[0]! };
  try {
    const exported = await load();
    const runner = new ModuleRunner(checkDefinition(exported.default), revision, clock);
    parentPort!.on('message', (message: ToModule) => receive(runner, message));
    send({ kind: 'loaded', result: runner.handlerNames });
  } catch (error) {
    send({ kind: 'loaded', result: serializeError(error) });
  }
}

function receive(runner: ModuleRunner, message: ToModule): void {
  switch (message.kind) {
    case 'run':
      return void run(runner, message.call, message.trigger);
    case 'stop':
      return calls.get(message.call)?.abort();
    case 'answer':
      return requests.get(message.request)?.resolve(message.result);
    case 'ping':
      return send({ kind: 'pong' });
  }
}

async function run(runner: ModuleRunner, call: number, trigger: Trigger): Promise<void> {
  const unanswered = new Map<number, Promise<void>>();
  function ask(operation: OperationMessage): Promise<unknown> {
    const request = requestCount++;
    const answer = deferred<OperationResult>();
    requests.set(request, answer);
    const answered = answer.promise.then(() => {
      requests.delete(request);
      unanswered.delete(request);
    });
    unanswered.set(request, answered);
    send({ kind: 'operation', call, request, operation });
    return answer.promise.then(unwrapResult);
  }

  const controller = new AbortController();
  const { signal } = controller;
  calls.set(call, controller);
  signal.addEventListener('abort', () => {
    calls.delete(call);
    for (const request of unanswered.keys()) requests.delete(request);
  });

  const operations = forwardOperations(ask) as AsyncOperations;
  const thrown = await new Promise<SerializedError | undefined>((finish) =>
    runner.run({ trigger, operations, signal, finish }),
  );
  // The handler may have left code running that follows an answer with another operation.
  while (unanswered.size > 0) {
    await Promise.all(unanswered.values());
    await setImmediate();
  }
  send({ kind: 'ended', call, thrown });
}

function send(message: FromModule): void {
  parentPort!.postMessage(message);
}
