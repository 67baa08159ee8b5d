import type { Invocation } from '../../../io/aws/host.ts';
import { isOpen } from '../../state/control.ts';
import { StateTable } from '../../state/state-table.ts';
import type { Worker } from '../../calls/worker.ts';
import { Firer } from './firer.ts';
import { upcomingIn } from '../../state/timer-rows.ts';
import { wake, type Wake } from '../../state/poller-lease.ts';
import { PAGE, POLL_MS, TimerPoller } from './poller.ts';

/** The timer Lambda. */
export async function handleWake(worker: Worker, event: Wake, invocation: Invocation): Promise<void> {
  const state = new StateTable(worker.host);
  const { snapshot, open } = await worker.admit();
  const { control } = snapshot;
  // Opening the gate wakes this Lambda again.
  if (!isOpen(control)) return;
  // A schedule has reached an alias that has not moved yet. The row knows the right version.
  if (!open) return event.forwarded ? undefined : wake(state, control.wiring, { ...event, forwarded: true });
  return event.help
    ? help(worker, state, event.help, invocation)
    : new TimerPoller(worker, state, control, invocation).run();
}

/** Works off one shard's backlog while the watcher leaves that shard alone. */
async function help(
  worker: Worker,
  state: StateTable,
  { shard, until }: NonNullable<Wake['help']>,
  invocation: Invocation,
): Promise<void> {
  const { clock } = worker.host;
  const firer = new Firer(worker, invocation);
  try {
    while (clock.now() < until && !invocation.signal.aborted && firer.interrupted.length === 0) {
      const page = firer.room >= PAGE ? await upcomingIn(state, shard, clock.now(), PAGE) : [];
      const due = page.map(({ pk }) => pk).filter((pk) => !firer.isRunning(pk));
      if (due.length > 0 && !(await firer.start(due))) return;
      if (firer.busy) await Promise.race([firer.finish(), clock.sleep(POLL_MS)]);
      else await clock.idle(POLL_MS);
    }
  } finally {
    await firer.finish();
  }
}
