import { HOUR } from '../../core/clock.ts';
import type { Host } from '../../io/aws/host.ts';
import { readWatermark } from '../sources/stream/watermark.ts';
import { changeControl, isCatchingUp, isOpen, readControl } from '../state/control.ts';
import { invokeTimerLambda } from '../state/poller-lease.ts';
import type { StateTable } from '../state/state-table.ts';
import { SHARDS, upcomingIn } from '../state/timer-rows.ts';
import { HORIZON_MS } from '../state/wakeup-scheduler.ts';
import { isRunning, startCatchUp, startExecution } from './executions.ts';

export const SWEEP_MINUTES = 5;

/** A stream keeps a record for 24 hours, so none that it holds can be behind a watermark this old. */
const WATERMARK_LIFE_MS = 25 * HOUR;

/** Runs on a recurring schedule, and picks up whatever a stopped execution, a dead Lambda or a lost wake-up left. */
export async function sweep(host: Host, state: StateTable): Promise<void> {
  const control = await readControl(state);
  const { stateMachine, operation } = control;
  // No operation has run yet.
  if (stateMachine === undefined) return;
  const now = host.clock.now();

  // The metric is repeated so that its alarm stays on until an operator resumes the function.
  if (control.pausedByRollback !== undefined) host.telemetry.metric('PausedByRollback', 1);
  if (operation && !(await isRunning(state, stateMachine, operation.holder)))
    await startExecution(state, control, 'reconcile', String(now));
  if (!isOpen(control)) return;

  if (isCatchingUp(control) && !(await isRunning(state, stateMachine, control.catchUp?.execution)))
    await startCatchUp(state, control, String(now));
  if (await hasTimerDueBy(state, now + HORIZON_MS)) await invokeTimerLambda(state, control.wiring, {});
  if (control.watermarked) await retireWatermark(state, now);
}

async function hasTimerDueBy(state: StateTable, time: number): Promise<boolean> {
  const pages = await Promise.all(SHARDS.map((shard) => upcomingIn(state, shard, time, 1)));
  return pages.some((page) => page.length > 0);
}

/** Clears the flag once the watermark can affect no record, which saves each batch a read. */
async function retireWatermark(state: StateTable, now: number): Promise<void> {
  await changeControl(state, async (control) => {
    if (isCatchingUp(control)) return undefined;
    const watermark = await readWatermark(state);
    return watermark > now - WATERMARK_LIFE_MS ? undefined : { ...control, watermarked: undefined };
  });
}
