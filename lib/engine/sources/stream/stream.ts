import type { DynamoDBBatchResponse, DynamoDBRecord, DynamoDBStreamEvent } from 'aws-lambda';
import type { Change } from '../../../core/trigger.ts';
import { SECOND } from '../../../core/clock.ts';
import { Interrupted } from '../../../core/errors.ts';
import type { Invocation } from '../../../io/aws/host.ts';
import { isCatchingUp } from '../../state/control.ts';
import type { ControlSnapshot } from '../../state/gate.ts';
import { Marks } from '../../../io/tables/marks.ts';
import type { Admission, Worker } from '../../calls/worker.ts';
import { deliverChanges } from './changes.ts';
import { park, PARK_AFTER_MS, TRY_UNTIL_MS } from './parking.ts';
import { timeOf, toChange } from './records.ts';

/** A feed starts this long before its deploy: record times are rounded down, and clocks differ. */
export const CUTOFF_MARGIN_MS = 5 * SECOND;

/** A batch that arrives older than this may be back because it killed a process. */
const SUSPECT_AFTER_MS = 5 * SECOND;

/** The stream Lambda. It reports the first record that is not done, and Lambda delivers all from there again. */
export async function handleStream(
  worker: Worker,
  { Records }: DynamoDBStreamEvent,
  invocation: Invocation,
): Promise<DynamoDBBatchResponse> {
  const firstUndone = await handleRecords(worker, Records, invocation).catch((error: unknown) => {
    if (!(error instanceof Interrupted)) throw error;
    worker.host.telemetry.report('warn', 'The batch will be delivered again', { cause: error.message });
    worker.host.telemetry.metric('Interrupted', 1);
    return Records[0];
  });
  return {
    batchItemFailures: firstUndone ? [{ itemIdentifier: firstUndone.dynamodb!.SequenceNumber! }] : [],
  };
}

async function handleRecords(
  worker: Worker,
  records: DynamoDBRecord[],
  invocation: Invocation,
): Promise<DynamoDBRecord | undefined> {
  const admission = await worker.admit((control) => !isCatchingUp(control));
  const { state, revision } = admission.snapshot.control;
  const cutoff = cutoffOf(admission.snapshot);
  const wanted = records.filter((record) => timeOf(record) >= cutoff);
  if (state === 'undeployed' || !revision) return wanted[0];

  const source = revision.tables[revision.spec.source.table]!;
  const marks = new Marks(worker.host.stateTable);
  const changes = wanted
    .map((record) => toChange(source, record))
    .filter(({ previous, item, time, expired }) => expired ?? !marks.isOwnChange(previous, item, time));
  const firstUndone =
    changes[changes.length > 0 ? await handleChanges(worker, admission, changes, invocation) : 0];
  return firstUndone && wanted.find(({ eventID }) => eventID === firstUndone.eventId);
}

/** An undeployed function may drop only what no deploy could want: neither one under way, nor one since the read. */
function cutoffOf({ control, at }: ControlSnapshot): number {
  if (control.state !== 'undeployed') return control.cutoff ?? 0;
  return (control.operation?.startedAt ?? at) - 2 * CUTOFF_MARGIN_MS;
}

async function handleChanges(
  { host }: Worker,
  { snapshot, open }: Admission,
  changes: Change[],
  invocation: Invocation,
): Promise<number> {
  const { control } = snapshot;
  const age = host.clock.now() - changes[0]!.time;
  if (control.state === 'deployed') host.telemetry.metric('Lag', age);
  if (open && age < TRY_UNTIL_MS) {
    const scope = open(invocation);
    const options = { watermarked: control.watermarked === true, suspect: age > SUSPECT_AFTER_MS };
    const done = await deliverChanges(scope, changes, options).finally(() => scope.end());
    if (done > 0) return done;
  }
  return age >= PARK_AFTER_MS && (await park(host, control, changes)) ? changes.length : 0;
}
