import { receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import { fromAnswer, type Answer } from '../threads/operation-result.ts';
import type { Invoked, Operations } from '../../engine/calls/operations.ts';
import { Backlog } from './effect-budget.ts';
import type { FromThread, ThreadData } from './messages.ts';

/** Operations for a thread that runs one call, and sleeps while the engine's thread does the I/O. */
export function blockingOperations(parent: MessagePort, { bell, answers }: ThreadData): Operations {
  const backlog = new Backlog();

  function ask<T>(...operation: Invoked): T {
    Atomics.store(bell, 0, 0);
    parent.postMessage({ operation, blocked: true } satisfies FromThread);
    while (Atomics.load(bell, 0) === 0) Atomics.wait(bell, 0, 0);
    return fromAnswer(receiveMessageOnPort(answers)!.message as Answer) as T;
  }

  function post(operation: Invoked, text?: string): void {
    if (backlog.overflows(text)) ask(...operation);
    else parent.postMessage({ operation, blocked: false } satisfies FromThread);
  }

  return {
    read: (...args) => ask('read', ...args),
    swap: (...args) => ask('swap', ...args),
    add: (...args) => ask('add', ...args),
    query: (...args) => ask('query', ...args),
    hasTimer: (...args) => ask('hasTimer', ...args),
    http: (...args) => ask('http', ...args),
    write: (...args) => post(['write', ...args], args[2]),
    createTimer: (...args) => post(['createTimer', ...args], args[2]),
    cancelTimer: (...args) => post(['cancelTimer', ...args]),
    log: (...args) => post(['log', ...args]),
  };
}
