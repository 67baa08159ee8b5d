import { receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import { fromResult, type OperationResult } from '../threads/operation-result.ts';
import type { OperationMessage, Operations } from '../../engine/calls/operations.ts';
import { EffectBudget } from './effect-budget.ts';
import type { FromThread, ThreadData } from './messages.ts';

/** Operations for a thread that runs one call, and sleeps while the engine's thread does the I/O. */
export function blockingOperations(parent: MessagePort, { bell, answers }: ThreadData): Operations {
  const budget = new EffectBudget();

  function ask<T>(...operation: OperationMessage): T {
    Atomics.store(bell, 0, 0);
    parent.postMessage({ operation, blocked: true } satisfies FromThread);
    while (Atomics.load(bell, 0) === 0) Atomics.wait(bell, 0, 0);
    return fromResult(receiveMessageOnPort(answers)!.message as OperationResult) as T;
  }

  function post(operation: OperationMessage, text?: string): void {
    if (budget.overflows(text)) ask(...operation);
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
