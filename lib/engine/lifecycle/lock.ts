import { UserError } from '../../core/errors.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import { decide } from './decide.ts';
import { nextStep } from './operation.ts';
import { resolveRevision } from './revision.ts';
import { isRunning, startCatchUp } from './start.ts';
import type { Step, StepContext } from './step.ts';

const BUSY: Step = { next: 'Lock', seconds: 3 };

/** Takes the lock and shuts the gate, or answers at once if the request needs neither. */
export async function lock(context: StepContext): Promise<Step> {
  const { host, state, execution, stateMachine, data } = context;
  let answer: Step | undefined;

  async function take(control: Control): Promise<Control | undefined> {
    const { operation } = control;
    const now = host.clock.now();
    answer = undefined;
    if (operation?.holder === execution) return undefined;
    // Stopping an execution does not stop this Lambda, which must not overwrite the revision of a rollback.
    if (
      data.request.kind === 'apply' &&
      control.revision &&
      !(await isRunning(state, stateMachine, execution))
    ) {
      answer = BUSY;
      return undefined;
    }
    if (operation) {
      if (await isRunning(state, stateMachine, operation.holder)) answer = BUSY;
      return answer ? undefined : { ...control, stateMachine, operation: adopt(operation, execution) };
    }
    const decision = await decide(
      data.request,
      control,
      (spec) => resolveRevision(state.requests, spec, now),
      now,
    );
    if ('begin' in decision) {
      const begun: Operation = {
        ...decision.begin,
        id: execution,
        holder: execution,
        startedAt: now,
        phase: 'closed',
      };
      return { ...control, stateMachine, operation: begun, epoch: control.epoch + 1 };
    }
    answer = { next: 'Succeed', seconds: 0, message: decision.message };
    return decision.control && { ...decision.control, stateMachine };
  }

  try {
    const control = await changeControl(state, take);
    if (answer?.next === 'Succeed' && data.request.kind === 'replay')
      await startCatchUp(state, control, execution);
    return answer ?? nextStep(context, control);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { next: 'Fail', seconds: 0, message: error.message };
  }
}

/** An execution that was stopped runs no Catch. What it had not committed counts as failed, and is undone. */
function adopt(operation: Operation, holder: string): Operation {
  if (operation.phase !== 'closed') return { ...operation, holder };
  // Its stack has stopped waiting for it, so it has no claim to a rollback's last resort.
  return {
    ...operation,
    holder,
    phase: 'undoing',
    rollback: false,
    outcome: { error: 'The operation was stopped.' },
  };
}
