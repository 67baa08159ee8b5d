import { receiveMessageOnPort } from 'node:worker_threads';
import type { OperationMessage, Operations } from '../../engine/calls/operations.ts';
import { forwardOperations } from '../threads/forward.ts';
import { unwrapResult, type OperationResult } from '../threads/operation-result.ts';
import { EffectBudget } from './effect-budget.ts';
import type { FromThread, ThreadData } from './messages.ts';

/**
 * The operations of a call that has a thread to itself. A script is synchronous, so the thread sleeps while the
 * engine's thread does the I/O. It does not wait for an operation that has no answer, such as a plain write.
 */
export function blockingOperations(
  send: (message: FromThread) => void,
  { answerReady, answers }: ThreadData,
): Operations {
  const budget = new EffectBudget();

  function sendAndWait(operation: OperationMessage): unknown {
    // The flag is cleared before the message leaves. Cleared later, it could erase the signal of a quick answer.
    Atomics.store(answerReady, 0, 0);
    send({ kind: 'operation', operation, blocked: true });
    while (Atomics.load(answerReady, 0) === 0) Atomics.wait(answerReady, 0, 0);
    // The engine posts the answer before it sets the flag, so the answer is there.
    const { message } = receiveMessageOnPort(answers)!;
    return unwrapResult(message as OperationResult);
  }

  /** Waits only when the script has run too far ahead. `payload` is the part that may be large. */
  function sendEffect(operation: OperationMessage, payload?: string): void {
    if (budget.overflows(payload)) sendAndWait(operation);
    else send({ kind: 'operation', operation, blocked: false });
  }

  return {
    ...(forwardOperations(sendAndWait) as Operations),
    write: (table, id, json, recurse) => sendEffect(['write', table, id, json, recurse], json),
    createTimer: (timer) => sendEffect(['createTimer', timer], timer.context),
    cancelTimer: (callback, reference) => sendEffect(['cancelTimer', callback, reference]),
    log: (line) => sendEffect(['log', line]),
  };
}
