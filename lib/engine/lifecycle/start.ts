import { digest } from '../../core/items/content.ts';
import { isCatchingUp, isOpen, type Control } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';
import type { Request } from '../../core/spec/request.ts';

/** Starts an execution of the function's own state machine. The same `occasion` starts only one. */
export function start(
  { requests }: StateTable,
  { stateMachine }: Control,
  kind: 'reconcile' | 'catchUp',
  occasion: string,
): Promise<void> {
  const request: Request = { kind };
  return requests.retry('StartExecution', () =>
    requests.aws.startExecution(stateMachine!, `${kind}-${digest(occasion)}`, request),
  );
}

/** An execution of the state machine that the function had before a rename counts as ended: the role cannot ask. */
export async function isRunning(
  { requests }: StateTable,
  stateMachine: string,
  execution?: string,
): Promise<boolean> {
  if (!execution?.startsWith(executionArn(stateMachine, ''))) return false;
  return requests.retry('DescribeExecution', () => requests.aws.isRunning(execution));
}

export function executionArn(stateMachine: string, name: string): string {
  return `${stateMachine.replace(':stateMachine:', ':execution:')}:${name}`;
}

export async function startCatchUp(state: StateTable, control: Control, occasion: string): Promise<void> {
  if (isOpen(control) && isCatchingUp(control)) await start(state, control, 'catchUp', occasion);
}
