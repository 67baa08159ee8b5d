import { digest } from '../items/content.ts';
import { isCatchingUp, isOpen, type Control } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';
import type { Request } from './request.ts';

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

export async function startCatchUp(state: StateTable, control: Control, occasion: string): Promise<void> {
  if (isOpen(control) && isCatchingUp(control)) await start(state, control, 'catchUp', occasion);
}
