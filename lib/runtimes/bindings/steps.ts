import {
  perform,
  type AsyncOperations,
  type OperationMessage,
  type OperationName,
  type Operations,
} from '../../engine/calls/operations.ts';

/**
 * Logic that takes several operations, written once for both runtimes. A script needs each answer at once and a
 * module awaits it, so the logic performs no operation itself. It is a generator that yields each operation and is
 * resumed with the answer:
 *
 *     const pending = yield* ask('hasTimer', callback, reference);
 *
 * A script drives it with `runSync`, and a module with `runAsync`. If an operation fails, the generator is not
 * resumed, and the driver throws the error.
 */
export type Steps<Result> = Generator<OperationMessage | Promise<unknown>, Result, unknown>;

export function* ask<Name extends OperationName>(
  name: Name,
  ...args: Parameters<Operations[Name]>
): Steps<ReturnType<Operations[Name]>> {
  const message: unknown[] = [name, ...args];
  const answer = yield message as OperationMessage;
  return answer as ReturnType<Operations[Name]>;
}

/** Waits for the result of a runtime's callback. Only a module's callback may return a promise. */
export function* waitFor<Value>(result: Value | Promise<Value>): Steps<Value> {
  return result instanceof Promise ? ((yield result) as Value) : result;
}

export function runSync<Result>(operations: Operations, steps: Steps<Result>): Result {
  try {
    let step = steps.next();
    while (!step.done) {
      if (step.value instanceof Promise) throw new TypeError('A script cannot wait for a promise.');
      step = steps.next(perform(operations, step.value));
    }
    return step.value;
  } catch (error) {
    // A stack trace holds ten frames. Those inside the steps would crowd out the script's own.
    if (error instanceof Error) Error.captureStackTrace(error, runSync);
    throw error;
  }
}

export async function runAsync<Result>(operations: AsyncOperations, steps: Steps<Result>): Promise<Result> {
  let step = steps.next();
  while (!step.done) {
    const answer = step.value instanceof Promise ? step.value : perform(operations, step.value);
    step = steps.next(await answer);
  }
  return step.value;
}
