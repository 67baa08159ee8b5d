import { UserError } from '../../core/errors.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import { decide } from './decide.ts';
import { isRunning, startCatchUp } from './executions.ts';
import { nextStep } from './operation.ts';
import { resolveRevision } from './resolve-revision.ts';
import type { Step, StepContext } from './step.ts';

/*
 * One operation runs at a time. The lock is the `operation` in the control row, and the write that takes it
 * also shuts the gate.
 *
 * The lock has no timeout, and an execution that is stopped gets no chance to release it. So an execution that
 * finds the lock held asks Step Functions about the holder, and waits if the holder is running. If not, it
 * takes the operation over and sees it to an end, undoing it unless it had committed. Then it comes
 * back here for its own request. When no request comes, the sweep starts an execution for just that purpose.
 */

const TRY_AGAIN: Step = { next: 'Lock', seconds: 3 };

interface Attempt {
  /** The control row to write, if any. */
  readonly write?: Control;
  /** The task's answer, if this execution does not get the lock. */
  readonly answer?: Step;
}

/** The Lock task. It takes the lock, or answers at once if the request needs no operation. */
export async function lock(context: StepContext): Promise<Step> {
  const { state, execution, data } = context;
  let attempt: Attempt = {};
  try {
    const control = await changeControl(state, async (current) => {
      attempt = await tryToLock(context, current);
      return attempt.write;
    });
    if (attempt.answer?.next === 'Succeed' && data.request.kind === 'replay')
      await startCatchUp(state, control, execution);
    return attempt.answer ?? nextStep(context, control);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { next: 'Fail', seconds: 0, message: error.message };
  }
}

async function tryToLock(context: StepContext, control: Control): Promise<Attempt> {
  const { host, state, execution, stateMachine, data } = context;
  const { operation } = control;
  const now = host.clock.now();
  // This task has run before, and its answer was lost.
  if (operation?.holder === execution) return {};

  // Stopping an execution does not stop this Lambda. A stack that rolls back stops its update, and a task of
  // that update must not then replace the revision that the rollback has stored.
  const replacesRevision = data.request.kind === 'apply' && control.revision !== undefined;
  if (replacesRevision && !(await isRunning(state, stateMachine, execution))) return { answer: TRY_AGAIN };

  if (operation) {
    if (await isRunning(state, stateMachine, operation.holder)) return { answer: TRY_AGAIN };
    return { write: { ...control, stateMachine, operation: takeOver(operation, execution) } };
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
    return { write: { ...control, stateMachine, operation: begun, epoch: control.epoch + 1 } };
  }
  return {
    write: decision.control && { ...decision.control, stateMachine },
    answer: { next: 'Succeed', seconds: 0, message: decision.message },
  };
}

/** An operation that was stopped before it committed counts as failed, even if its OnDeploy succeeded. */
function takeOver(operation: Operation, holder: string): Operation {
  if (operation.phase !== 'closed') return { ...operation, holder };
  return {
    ...operation,
    holder,
    phase: 'undoing',
    // A failed rollback would store its revision and pause. But the stack no longer waits for this one.
    rollback: false,
    outcome: { error: 'The operation was stopped.' },
  };
}
