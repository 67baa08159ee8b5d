import { CUTOFF_MARGIN_MS } from '../sources/stream/cutoff.ts';
import type { Candidate, Control, Operation } from '../state/control.ts';
import { describeCrash } from './crash.ts';
import { changeIfLocked, nextStep, type LockedControl } from './operation.ts';
import type { Crash, Step, StepContext } from './step.ts';

/** A backfill scans the source in parallel, with one segment for about this much data. */
const SEGMENT_BYTES = 256 * 1024 * 1024;
const MIN_SEGMENTS = 4;
const MAX_SEGMENTS = 32;

/**
 * The Commit task. In one write, it either brings the function to the operation's goal or sends the operation
 * to be undone. A candidate revision is committed only if the control row records that its OnDeploy succeeded.
 */
export async function commit(context: StepContext): Promise<Step> {
  const { host, data } = context;
  let judgedOnDeploy = false;
  const control = await changeIfLocked(context, (current) => {
    const { operation } = current;
    if (operation.phase !== 'closed') return undefined;
    judgedOnDeploy = operation.candidate !== undefined;
    const error = judgedOnDeploy ? onDeployError(operation, data.crash) : undefined;
    if (error !== undefined)
      return { ...current, operation: { ...operation, phase: 'undoing', outcome: { error } } };
    return { ...atGoal(current, host.clock.now()), operation: { ...operation, phase: 'cleaning' } };
  });
  const step = nextStep(context, control);
  if (judgedOnDeploy && step.next !== 'Fail')
    host.telemetry.metric(step.next === 'Undo' ? 'GateFailed' : 'GatePassed', 1);
  return step;
}

/** Undefined if OnDeploy succeeded. An unknown outcome is a failure. */
function onDeployError({ outcome }: Operation, crash: Crash | undefined): string | undefined {
  if (outcome) return outcome.error;
  if (crash) return `OnDeploy's Lambda failed: ${describeCrash(crash)}`;
  return "OnDeploy's Lambda ended without recording an outcome.";
}

function atGoal(control: LockedControl, now: number): Control {
  const { operation } = control;
  switch (operation.goal) {
    case 'paused':
      return { ...control, state: 'paused', pausedAt: now };
    case 'undeployed': {
      // The revision stays, so that a later `deploy` has something to run.
      const { epoch, stateMachine, revision, wiring } = control;
      return { state: 'undeployed', epoch, stateMachine, revision, wiring };
    }
    case 'deployed': {
      const candidate = operation.candidate!;
      const feed = control.state === 'undeployed' ? newFeed(candidate, operation.startedAt) : {};
      return {
        ...control,
        ...feed,
        state: 'deployed',
        revision: candidate.revision,
        wiring: candidate.wiring,
        pausedAt: undefined,
        pausedByRollback: undefined,
      };
    }
  }
}

/** Where the changes begin for a function that was undeployed. A resume or an upgrade keeps its feed. */
function newFeed(
  { revision, sourceBytes }: Candidate,
  startedAt: number,
): Pick<Control, 'cutoff' | 'backfill'> {
  const cutoff = startedAt - CUTOFF_MARGIN_MS;
  if (revision.spec.settings.feedBoundary === 'from_now') return { cutoff };
  const wanted = Math.ceil(sourceBytes / SEGMENT_BYTES);
  const segments = Math.min(MAX_SEGMENTS, Math.max(MIN_SEGMENTS, wanted));
  return { cutoff, backfill: { since: startedAt, segments } };
}
