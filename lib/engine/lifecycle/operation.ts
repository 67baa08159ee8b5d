import { SECOND } from '../../core/clock.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import { DRAIN_SECONDS } from '../state/gate.ts';
import type { Step, StepContext } from './step.ts';

export type LockedControl = Control & { readonly operation: Operation };

const SUPERSEDED: Step = { next: 'Fail', seconds: 0, message: 'Another operation took over from this one.' };

/** Changes the control row if this execution still holds the lock, and says what follows. */
export async function advance(
  context: StepContext,
  change: (control: LockedControl) => Control | undefined,
): Promise<Step> {
  return nextStep(
    context,
    await changeControl(context.state, (control) => (holds(context, control) ? change(control) : undefined)),
  );
}

export function holds({ execution }: StepContext, control: Control): control is LockedControl {
  return control.operation?.holder === execution;
}

/** The row alone says what comes next, so a task whose answer was lost can simply run again. */
export function nextStep(context: StepContext, control: Control): Step {
  if (!holds(context, control)) return SUPERSEDED;
  const { id, phase, candidate, quietAt = 0, outcome, rollback } = control.operation;
  if (phase === 'undoing')
    return { next: 'Undo', seconds: Math.max(0, Math.ceil((quietAt - context.host.clock.now()) / SECOND)) };
  if (phase === 'cleaning') {
    const afterwards =
      id !== context.execution ? 'Lock' : outcome?.error === undefined || rollback ? 'Succeed' : 'Fail';
    const { error } = outcome ?? {};
    return {
      next: 'Clean',
      seconds: 0,
      afterwards,
      message: error === undefined ? `The function is ${control.state}.` : `${error}\n${aftermath(control)}`,
    };
  }
  // A rollback can pause the function without a drain.
  const seconds = control.state === 'deployed' || control.pausedByRollback !== undefined ? DRAIN_SECONDS : 0;
  if (!candidate) return { next: 'Drain', seconds, afterwards: 'Commit' };
  return { next: 'Drain', seconds, afterwards: 'OnDeploy', lambda: candidate.wiring.versions.onDeploy };
}

function aftermath({ state, pausedByRollback }: Control): string {
  if (state === 'deployed') return 'The earlier revision is still running.';
  return pausedByRollback === undefined
    ? `The function stays ${state}.`
    : 'The function is paused until it is resumed.';
}
