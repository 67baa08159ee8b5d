import type { Invocation } from '../../../io/aws/host.ts';
import type { Worker } from '../../calls/worker.ts';
import type { HelpRequest } from '../../state/poller-lease.ts';
import type { StateTable } from '../../state/state-table.ts';
import { upcomingIn } from '../../state/timer-rows.ts';
import { PAGE_SIZE, POLL_MS } from './index-reader.ts';
import { TimerRunner } from './timer-runner.ts';

/**
 * Works off one shard's backlog, while the poller leaves that shard alone. A helper holds no lease and starts
 * no other helper. Whatever it leaves, the poller finds when it reads the shard again.
 */
export async function runHelper(
  worker: Worker,
  state: StateTable,
  { shard, until }: HelpRequest,
  invocation: Invocation,
): Promise<void> {
  const { clock } = worker.host;
  const runner = new TimerRunner(worker, invocation);
  try {
    while (clock.now() < until && !invocation.signal.aborted && !runner.hasInterrupted) {
      const page = runner.capacity >= PAGE_SIZE ? await upcomingIn(state, shard, clock.now(), PAGE_SIZE) : [];
      const due = page.map(({ pk }) => pk).filter((pk) => !runner.isRunning(pk));
      const gateIsOpen = await runner.start(due);
      if (!gateIsOpen) return;
      if (runner.busy) await Promise.race([runner.finish(), clock.sleep(POLL_MS)]);
      else await clock.idle(POLL_MS);
    }
  } finally {
    await runner.finish();
  }
}
