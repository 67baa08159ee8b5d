import { Interrupted } from '../../../core/errors.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { reportInterruption } from '../../calls/run-batch.ts';
import type { Worker } from '../../calls/worker.ts';
import { deliverBackfillPage } from './backfill.ts';
import type { Job, JobResult } from './jobs.ts';
import { deliverParkedBatch } from './parked.ts';
import { deliverReplayPage } from './replay.ts';
import type { CatchUpSource, PageResult } from './source.ts';

const SOURCES: Record<Job['kind'], CatchUpSource> = {
  backfill: deliverBackfillPage,
  parked: deliverParkedBatch,
  replay: deliverReplayPage,
};

/** The catch-up Lambda. It works through one job, a page at a time, until the job is done or cannot go on. */
export async function handleCatchUp(worker: Worker, job: Job, invocation: Invocation): Promise<JobResult> {
  let result = await deliverPage(worker, job, invocation);
  const stalled = result === 'stalled';
  while (result === 'more') result = await deliverPage(worker, job, invocation);
  return { stalled };
}

/** Each page has an invocation scope of its own, so that memory does not grow with the table. */
async function deliverPage(worker: Worker, job: Job, invocation: Invocation): Promise<PageResult> {
  const { snapshot, openScope } = await worker.admit(
    ({ catchUp, epoch }) => catchUp?.round === job.round && catchUp.epoch === epoch,
  );
  if (!openScope) return 'stalled';
  const scope = openScope(invocation);
  try {
    if (!(await scope.mayStart())) return 'stalled';
    return await SOURCES[job.kind](scope, job, snapshot.control);
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
    reportInterruption(scope, error);
    return 'stalled';
  } finally {
    scope.end();
  }
}
