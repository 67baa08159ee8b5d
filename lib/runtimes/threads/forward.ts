import type { OperationMessage, OperationName } from '../../engine/calls/operations.ts';

type Forwarded<Answer> = Record<OperationName, (...args: unknown[]) => Answer>;

/** On the handler's thread: operations that each turn their arguments into a message, and give it to `send`. */
export function forwardOperations<Answer>(send: (message: OperationMessage) => Answer): Forwarded<Answer> {
  function forward(name: OperationName): (...args: unknown[]) => Answer {
    return (...args) => send([name, ...args] as OperationMessage);
  }
  return {
    read: forward('read'),
    write: forward('write'),
    swap: forward('swap'),
    query: forward('query'),
    createTimer: forward('createTimer'),
    hasTimer: forward('hasTimer'),
    cancelTimer: forward('cancelTimer'),
    http: forward('http'),
    log: forward('log'),
  };
}
