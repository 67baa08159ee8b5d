import type { Control, Operation } from '../state/control.ts';
import { CUTOFF_MARGIN_MS } from '../sources/stream/stream.ts';
import { describeCrash } from './crash.ts';
import { advance, type LockedControl } from './operation.ts';
import type { Crash, Step, StepContext } from './step.ts';

const SEGMENT_BYTES = 256 * 1024 * 1024;

/** Brings the function to the operation's goal. With a gate to pass, only OnDeploy's recorded success does. */
export async function commit(context: StepContext): Promise<Step> {
  const { host, data } = context;
  let gated = false;
  const step = await advance(context, (control) => {
    const { operation } = control;
    if (operation.phase !== 'closed') return undefined;
    gated = operation.candidate !== undefined;
    const error = gated ? (operation.outcome ?? { error: causeOf(data.crash) }).error : undefined;
    if (error !== undefined)
      return { ...control, operation: { ...operation, phase: 'undoing', outcome: { error } } };
    return { ...reach(control, host.clock.now()), operation: { ...operation, phase: 'cleaning' } };
  });
  if (gated && step.next !== 'Fail')
    host.telemetry.metric(step.next === 'Undo' ? 'GateFailed' : 'GatePassed', 1);
  return step;
}

function reach(control: LockedControl, now: number): Control {
  const { operation, epoch, stateMachine, revision, wiring } = control;
  switch (operation.goal) {
    case 'paused':
      return { ...control, state: 'paused', pausedAt: now };
    case 'undeployed':
      return { state: 'undeployed', epoch, stateMachine, revision, wiring };
    case 'deployed': {
      const { revision, wiring } = operation.candidate!;
      const feed = control.state === 'undeployed' ? beginFeed(operation) : {};
      return {
        ...control,
        ...feed,
        state: 'deployed',
        revision,
        wiring,
        pausedAt: undefined,
        pausedByRollback: undefined,
      };
    }
  }
}

function beginFeed({ startedAt, candidate }: Operation): Partial<Control> {
  const cutoff = startedAt - CUTOFF_MARGIN_MS;
  if (candidate!.revision.spec.settings.feedBoundary === 'from_now') return { cutoff };
  const segments = Math.min(32, Math.max(4, Math.ceil(candidate!.sourceBytes / SEGMENT_BYTES)));
  return { cutoff, backfill: { since: startedAt, segments } };
}

function causeOf(crash: Crash | undefined): string {
  return crash
    ? `OnDeploy's Lambda failed: ${describeCrash(crash)}`
    : "OnDeploy's Lambda ended without recording an outcome.";
}
