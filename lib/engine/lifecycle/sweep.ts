import { HOUR } from '../../core/clock.ts';
import type { Host } from '../../io/aws/host.ts';
import { changeControl, isCatchingUp, isOpen, readControl, type Control } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';
import { readWatermark } from '../sources/stream/watermark.ts';
import { HORIZON_MS } from '../state/wakeup-scheduler.ts';
import { SHARDS, upcomingIn } from '../state/timer-rows.ts';
import { wake } from '../state/poller-lease.ts';
import { isRunning, start, startCatchUp } from './start.ts';

export const SWEEP_MINUTES = 5;

/** The recurring schedule. It picks up whatever a stopped execution, a dead Lambda or a lost wake-up left. */
export async function sweep(host: Host, state: StateTable): Promise<void> {
  const control = await readControl(state);
  const now = host.clock.now();
  const hasEnded = async (execution?: string): Promise<boolean> =>
    !(await isRunning(state, control.stateMachine!, execution));

  if (control.pausedByRollback !== undefined) host.telemetry.metric('PausedByRollback', 1);
  if (control.operation && (await hasEnded(control.operation.holder)))
    await start(state, control, 'reconcile', String(now));
  if (!isOpen(control)) return;
  if (isCatchingUp(control) && (await hasEnded(control.catchUp?.execution)))
    await startCatchUp(state, control, String(now));
  const soon = await Promise.all(SHARDS.map((shard) => upcomingIn(state, shard, now + HORIZON_MS, 1)));
  if (soon.flat().length > 0) await wake(state, control.wiring, {});
  if (control.watermarked) await changeControl(state, (latest) => retireWatermark(state, latest, now));
}

/** Once the stream can hold no record from before the watermark, batches need not read it. */
async function retireWatermark(
  state: StateTable,
  control: Control,
  now: number,
): Promise<Control | undefined> {
  const matters = isCatchingUp(control) || (await readWatermark(state)) > now - 25 * HOUR;
  return matters ? undefined : { ...control, watermarked: undefined };
}
