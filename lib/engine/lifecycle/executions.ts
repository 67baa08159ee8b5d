import { digest } from '../../core/items/content.ts';
import type { Request } from '../../core/spec/request.ts';
import { isCatchingUp, isOpen, type Control } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';

/**
 * Starts an execution of the function's own state machine. Its name comes from `idempotencyKey`, so a task that
 * is repeated starts only one.
 */
export function startExecution(
  { requests }: StateTable,
  { stateMachine }: Control,
  kind: 'reconcile' | 'catchUp',
  idempotencyKey: string,
): Promise<void> {
  const request: Request = { kind };
  const name = `${kind}-${digest(idempotencyKey)}`;
  return requests.retry('StartExecution', () => requests.aws.startExecution(stateMachine!, name, request));
}

/** Starts an execution for the catch-up work, if there is any and the gate is open. */
export async function startCatchUp(
  state: StateTable,
  control: Control,
  idempotencyKey: string,
): Promise<void> {
  if (isOpen(control) && isCatchingUp(control))
    await startExecution(state, control, 'catchUp', idempotencyKey);
}

/**
 * A function that has been renamed has a new state machine, and its role may not ask about the old one. So an
 * execution of any other machine counts as ended.
 */
export async function isRunning(
  { requests }: StateTable,
  stateMachine: string,
  execution: string | undefined,
): Promise<boolean> {
  if (!execution?.startsWith(executionArn(stateMachine, ''))) return false;
  return requests.retry('DescribeExecution', () => requests.aws.isRunning(execution));
}

export function executionArn(stateMachine: string, name: string): string {
  return `${stateMachine.replace(':stateMachine:', ':execution:')}:${name}`;
}
