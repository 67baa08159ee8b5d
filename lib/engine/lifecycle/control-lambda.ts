import { planCatchUp } from './plan-catch-up.ts';
import type { Host } from '../../io/aws/host.ts';
import { StateTable } from '../state/state-table.ts';
import { clean } from './clean.ts';
import { commit } from './commit.ts';
import { lock } from './lock.ts';
import type { SweepEvent } from '../../core/spec/request.ts';
import type { Step, StepContext, StepEvent, StepName } from './step.ts';
import { sweep } from './sweep.ts';
import { undo } from './undo.ts';

const STEPS: Record<StepName, (context: StepContext) => Promise<Step>> = {
  Lock: lock,
  Commit: commit,
  Undo: undo,
  Clean: clean,
  Plan: planCatchUp,
};

/** The control Lambda. It performs the state machine's tasks and the sweep, and runs none of the user's code. */
export async function handleStep(host: Host, event: StepEvent | SweepEvent): Promise<Step | undefined> {
  const state = new StateTable(host);
  if (event.step !== 'Sweep') return STEPS[event.step]({ ...event, host, state });
  await sweep(host, state);
  return undefined;
}
