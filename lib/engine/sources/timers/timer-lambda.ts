import type { Invocation } from '../../../io/aws/host.ts';
import type { Worker } from '../../calls/worker.ts';
import { isOpen } from '../../state/control.ts';
import { invokeTimerLambda, type WakeupEvent } from '../../state/poller-lease.ts';
import { StateTable } from '../../state/state-table.ts';
import { runHelper } from './helper.ts';
import { TimerPoller } from './poller.ts';

/** The timer Lambda. An invocation becomes either the timer poller or one of its helpers. */
export async function handleWakeup(
  worker: Worker,
  event: WakeupEvent,
  invocation: Invocation,
): Promise<void> {
  const state = new StateTable(worker.host);
  const { snapshot, openScope } = await worker.admit();
  const { control } = snapshot;
  // The operation that opens the gate will wake this Lambda again.
  if (!isOpen(control)) return;
  if (!openScope) {
    // This Lambda carries other code. Schedules invoke an alias, which moves only after the gate has opened,
    // but the control row already names the right version.
    if (!event.forwarded) await invokeTimerLambda(state, control.wiring, { ...event, forwarded: true });
    return;
  }
  if (event.help) await runHelper(worker, state, event.help, invocation);
  else await new TimerPoller(worker, state, control, invocation).run();
}
