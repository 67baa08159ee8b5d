import { randomUUID } from 'node:crypto';
import { SECOND } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { ON_DEPLOY_FAILED } from '../../core/telemetry.ts';
import type { Deployment } from '../../core/trigger.ts';
import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import type { Invocation } from '../../io/aws/host.ts';
import { Batch } from '../calls/batch.ts';
import { timeoutOf } from '../calls/call.ts';
import type { CallPolicy, InvocationScope } from '../calls/invocation-scope.ts';
import type { Worker } from '../calls/worker.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import type { Lease } from '../state/gate.ts';
import { StateTable } from '../state/state-table.ts';
import { WakeupScheduler } from '../state/wakeup-scheduler.ts';
import { undoLogger } from './undo-log.ts';

/** Kept free before Lambda's deadline, to record the outcome in. */
const RESERVE_MS = SECOND;
const MAX_ERROR_LENGTH = 1500;

export interface OnDeployEvent {
  readonly execution: string;
}

interface OnDeployResult {
  readonly error?: string;
  /** A request timed out or was cut off, so a write may land even after this invocation has ended. */
  readonly mayStillWrite?: boolean;
}

/**
 * OnDeploy's Lambda. Step Functions may invoke it more than once, but OnDeploy must run at most once. So an
 * invocation first claims the operation in the control row, and only the one that succeeds runs the handler.
 * The outcome goes into the row too, where the Commit task reads it.
 */
export async function handleOnDeploy(
  worker: Worker,
  { execution }: OnDeployEvent,
  invocation: Invocation,
): Promise<void> {
  const { host } = worker;
  const state = new StateTable(host);
  const claim = randomUUID();

  // If this process dies, undo has to assume that it was writing until Lambda's deadline.
  const control = await amendOperation(state, execution, undefined, {
    claim,
    quietAt: invocation.deadline + REQUEST_TIMEOUT_MS,
  });
  if (control.operation?.claim !== claim) return;

  const { error, mayStillWrite } = await loadAndRun(worker, control, control.operation, invocation);
  const quietAt = mayStillWrite ? host.clock.now() + REQUEST_TIMEOUT_MS : undefined;
  await amendOperation(state, execution, claim, { outcome: { error }, quietAt });
}

/** Sets `fields`, if the execution's operation is still waiting for OnDeploy and has the expected claim. */
function amendOperation(
  state: StateTable,
  execution: string,
  expectedClaim: string | undefined,
  fields: Partial<Operation>,
): Promise<Control> {
  return changeControl(state, (control) => {
    const { operation } = control;
    const isWaiting = operation?.holder === execution && operation.phase === 'closed';
    if (!isWaiting || operation.claim !== expectedClaim) return undefined;
    return { ...control, operation: { ...operation, ...fields } };
  });
}

async function loadAndRun(
  worker: Worker,
  control: Control,
  operation: Operation,
  invocation: Invocation,
): Promise<OnDeployResult> {
  const { clock, telemetry } = worker.host;
  const { revision, wiring } = operation.candidate!;
  if (revision.spec.code !== worker.code.id)
    return { error: "OnDeploy's Lambda does not carry the code of this revision." };

  // The gate is shut, so OnDeploy has no permit. Its lease simply lasts until its deadline.
  let deadline = invocation.deadline - RESERVE_MS;
  const inTime = (): boolean => clock.now() < deadline;
  const lease: Lease = { mayStart: inTime, mayContinue: inTime, renewIfDue: () => undefined };
  // A near timer needs no wake-up now, because opening the gate starts a poller.
  const adoptTimer = (): boolean => true;
  const scope = worker.openScope({
    invocation,
    revision,
    lease,
    wakeups: (state) => new WakeupScheduler(clock, state, wiring, worker.knownSchedules, adoptTimer),
    policy: onDeployPolicy(operation),
  });
  try {
    const loaded = await scope.handlers.load();
    if ('error' in loaded) return { error: explain("The function's code did not load", loaded) };
    if (!loaded.has('OnDeploy')) return {};
    // Loading the code does not count toward OnDeploy's own timeout.
    deadline = Math.min(deadline, clock.now() + revision.spec.settings.onDeployTimeoutMs);
    const thrown = await callOnDeploy(scope, actionFor(control, operation, clock.now()), inTime);
    if (thrown) telemetry.report('error', ON_DEPLOY_FAILED, { ...thrown });
    return {
      error: thrown && explain(ON_DEPLOY_FAILED, thrown),
      mayStillWrite: !inTime() || scope.requests.retryCount > 0,
    };
  } finally {
    scope.end();
  }
}

/**
 * Only its lease limits OnDeploy's time. Its requests are retried without limit, because nothing would deliver it
 * again, and its writes to different items go in parallel, because nothing can see them before the gate opens.
 */
function onDeployPolicy({ id }: Operation): CallPolicy {
  return {
    timeoutMs: Infinity,
    timeToStartMs: -Infinity,
    timeToSendMs: -Infinity,
    effectOrder: 'perItem',
    requestRetries: Infinity,
    logWrite: (scope) => undoLogger(scope, id),
  };
}

/** A new revision of a running function counts as a resume, after a pause that began with the operation. */
function actionFor({ state, pausedAt }: Control, { id, startedAt }: Operation, now: number): Deployment {
  if (state === 'undeployed') return { kind: 'deploy', eventId: id, reason: 'deploy', delay: 0 };
  const delay = Math.max(0, now - (pausedAt ?? startedAt));
  return { kind: 'deploy', eventId: id, reason: 'resume', delay };
}

/** Returns OnDeploy's error, or undefined if it succeeded in time. */
async function callOnDeploy(
  scope: InvocationScope,
  action: Deployment,
  inTime: () => boolean,
): Promise<SerializedError | undefined> {
  const outcome = await new Batch(scope).call(action);
  if (outcome.kind === 'failed') return outcome.thrown;
  if (inTime()) return outcome.kind === 'interrupted' ? { error: messageOf(outcome.error) } : undefined;
  const { error } = timeoutOf(action, scope.revision.spec.settings.onDeployTimeoutMs);
  const { lastRetriedError } = scope.requests;
  if (!lastRetriedError) return { error };
  return { error: `${error} AWS had been failing with ${String(lastRetriedError)}` };
}

/** The error and the first frame of its stack. No more than that fits in a CloudFormation event. */
function explain(lead: string, { error, stack }: SerializedError): string {
  const summary = `${lead}: ${error.slice(0, MAX_ERROR_LENGTH)}`;
  const frame = stack?.match(/^\s+(at .*)$/m)?.[1];
  return frame ? `${summary}\n    ${frame}` : summary;
}
