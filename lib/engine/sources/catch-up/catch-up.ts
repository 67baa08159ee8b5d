import { reportInterruption } from '../../calls/batch.ts';
import { Interrupted } from '../../../core/errors.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import type { Worker } from '../../calls/worker.ts';
import type { Job } from './jobs.ts';
import { sources } from './sources.ts';

/** The catch-up Lambda: works through one job, a page at a time, until it is done or time runs short. */
export async function handleCatchUp(
  worker: Worker,
  job: Job,
  invocation: Invocation,
): Promise<{ stalled: boolean }> {
  for (let stalled = true; ; stalled = false) {
    const { snapshot, open } = await worker.admit(
      ({ catchUp, epoch }) => catchUp?.round === job.round && catchUp.epoch === epoch,
    );
    if (!open) return { stalled };
    // A shift for each page, so that memory does not grow with the table.
    const scope = open(invocation);
    try {
      const result = (await scope.mayStart())
        ? await sources[job.kind](scope, job, snapshot.control)
        : 'stalled';
      if (result !== 'more') return { stalled: stalled && result === 'stalled' };
    } catch (error) {
      if (!(error instanceof Interrupted)) throw error;
      reportInterruption(scope, error);
      return { stalled };
    } finally {
      scope.end();
    }
  }
}
