import { SECOND } from '../../core/clock.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import { DRAIN_SECONDS } from '../state/gate.ts';
import type { Step, StepContext } from './step.ts';

export type LockedControl = Control & { readonly operation: Operation };

const SUPERSEDED: Step = { next: 'Fail', seconds: 0, message: 'Another operation took over from this one.' };

export function holdsLock({ execution }: StepContext, control: Control): control is LockedControl {
  return control.operation?.holder === execution;
}

/** Like `changeControl`, but it changes nothing once another execution has taken the lock over. */
export function changeIfLocked(
  context: StepContext,
  change: (control: LockedControl) => Control | undefined,
): Promise<Control> {
  return changeControl(context.state, (control) =>
    holdsLock(context, control) ? change(control) : undefined,
  );
}

/**
 * Where the execution goes next. That follows from the control row alone, so a task whose answer was lost can
 * simply run again, and an execution that takes the lock over goes on from the right place.
 */
export function nextStep(context: StepContext, control: Control): Step {
  if (!holdsLock(context, control)) return SUPERSEDED;
  switch (control.operation.phase) {
    case 'closed':
      return drainStep(control);
    case 'undoing':
      return undoStep(control.operation, context.host.clock.now());
    case 'cleaning':
      return cleanStep(control, context.execution);
  }
}

function drainStep({ state, pausedByRollback, operation }: LockedControl): Step {
  // A rollback pauses the function without a drain, so workers may still hold permits after one.
  const mayHavePermits = state === 'deployed' || pausedByRollback !== undefined;
  const seconds = mayHavePermits ? DRAIN_SECONDS : 0;
  const { candidate } = operation;
  if (!candidate) return { next: 'Drain', seconds, afterwards: 'Commit' };
  return { next: 'Drain', seconds, afterwards: 'OnDeploy', lambda: candidate.wiring.versions.onDeploy };
}

function undoStep({ quietAt = 0 }: Operation, now: number): Step {
  return { next: 'Undo', seconds: Math.max(0, Math.ceil((quietAt - now) / SECOND)) };
}

function cleanStep(control: LockedControl, execution: string): Step {
  const error = control.operation.outcome?.error;
  const message =
    error === undefined ? `The function is ${control.state}.` : `${error}\n${stateAfterFailure(control)}`;
  return { next: 'Clean', seconds: 0, afterwards: afterClean(control.operation, execution), message };
}

function afterClean({ id, outcome, rollback }: Operation, execution: string): Step['next'] {
  // This execution has finished another's operation, and its own request is still to do.
  if (id !== execution) return 'Lock';
  // A rollback that failed would leave the stack stuck, so it succeeds whatever OnDeploy did.
  return outcome?.error === undefined || rollback ? 'Succeed' : 'Fail';
}

function stateAfterFailure({ state, pausedByRollback }: Control): string {
  if (state === 'deployed') return 'The earlier revision is still running.';
  if (pausedByRollback !== undefined) return 'The function is paused until it is resumed.';
  return `The function stays ${state}.`;
}
