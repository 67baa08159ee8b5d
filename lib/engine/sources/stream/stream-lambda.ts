import type { DynamoDBBatchResponse } from 'aws-lambda';
import { SECOND } from '../../../core/clock.ts';
import { Interrupted } from '../../../core/errors.ts';
import type { Change } from '../../../core/trigger.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { Marks } from '../../../io/tables/marks.ts';
import type { Admission, Worker } from '../../calls/worker.ts';
import { isCatchingUp, sourceSchema } from '../../state/control.ts';
import { deliverChanges } from './changes.ts';
import { cutoffOf } from './cutoff.ts';
import { park, PARK_AFTER_MS, TRY_UNTIL_MS } from './parking.ts';
import { timeOf, toChange, type StreamRecord } from './records.ts';

/**
 * Lambda does not say whether it has delivered a batch before. One that is older than this may be back because
 * it killed a process, so it gets a crash marker. A fresh batch is spared those requests.
 */
const MAY_HAVE_CRASHED_AFTER_MS = 5 * SECOND;

/**
 * The stream Lambda. Its answer names the first record that is not done. Lambda moves its checkpoint up to that
 * record, and delivers the rest again. That is also how records wait while the gate is shut.
 */
export async function handleStream(
  worker: Worker,
  { Records }: { readonly Records: readonly StreamRecord[] },
  invocation: Invocation,
): Promise<DynamoDBBatchResponse> {
  const firstUndone = await handleRecords(worker, Records, invocation).catch((error: unknown) => {
    if (!(error instanceof Interrupted)) throw error;
    worker.host.telemetry.report('warn', 'The batch will be delivered again', { cause: error.message });
    worker.host.telemetry.metric('Interrupted', 1);
    return Records[0];
  });
  return { batchItemFailures: firstUndone ? [{ itemIdentifier: firstUndone.dynamodb.SequenceNumber }] : [] };
}

/** Drops the records from before the deploy and the function's own writes. Returns the first undone record. */
async function handleRecords(
  worker: Worker,
  records: readonly StreamRecord[],
  invocation: Invocation,
): Promise<StreamRecord | undefined> {
  const admission = await worker.admit((control) => !isCatchingUp(control));
  const { state, revision } = admission.snapshot.control;
  const cutoff = cutoffOf(admission.snapshot);
  const wanted = records.filter((record) => timeOf(record) >= cutoff);
  if (state === 'undeployed' || !revision) return wanted[0];

  const source = sourceSchema(revision);
  const marks = new Marks(worker.host.stateTable);
  const changes = wanted
    .map((record) => toChange(source, record))
    .filter(
      ({ previous, item, time, expired }) => expired === true || !marks.isOwnChange(previous, item, time),
    );
  const done = await deliverOrPark(worker, admission, changes, invocation);
  const firstUndone = changes[done];
  return firstUndone && wanted.find(({ eventID }) => eventID === firstUndone.eventId);
}

/** Returns how many changes at the start of the batch the stream may now forget. */
async function deliverOrPark(
  { host }: Worker,
  { snapshot, openScope }: Admission,
  changes: readonly Change[],
  invocation: Invocation,
): Promise<number> {
  const [oldest] = changes;
  if (!oldest) return 0;
  const { control } = snapshot;
  const age = host.clock.now() - oldest.time;
  if (control.state === 'deployed') host.telemetry.metric('Lag', age);

  if (openScope && age < TRY_UNTIL_MS) {
    const scope = openScope(invocation);
    const tasks = changes.map((trigger) => ({ trigger }));
    const done = await deliverChanges(scope, tasks, {
      origin: 'stream',
      watermarked: control.watermarked === true,
      mayHaveCrashed: age > MAY_HAVE_CRASHED_AFTER_MS,
    }).finally(() => scope.end());
    if (done > 0) return done;
  }
  if (age < PARK_AFTER_MS) return 0;
  const parked = await park(host, control, changes);
  return parked ? changes.length : 0;
}
