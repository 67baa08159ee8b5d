import { randomUUID } from 'node:crypto';
import { REQUEST_TIMEOUT_MS } from '../../io/aws/dynamo-client.ts';
import { timeoutOf } from '../calls/call.ts';
import type { InvocationScope } from '../calls/invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Deployment } from '../../core/trigger.ts';
import { SECOND } from '../../core/clock.ts';
import { messageOf } from '../../core/errors.ts';
import type { Invocation } from '../../io/aws/host.ts';
import { changeControl, type Control, type Operation } from '../state/control.ts';
import type { Lease } from '../state/gate.ts';
import { StateTable } from '../state/state-table.ts';
import { WakeupScheduler } from '../state/wakeup-scheduler.ts';
import type { Worker } from '../calls/worker.ts';
import { undoLogger } from './undo-log.ts';

export interface OnDeployEvent {
  readonly execution: string;
}

/** OnDeploy's Lambda. However often it is invoked, only the invocation that claims the operation runs the handler. */
export async function handleOnDeploy(
  worker: Worker,
  { execution }: OnDeployEvent,
  invocation: Invocation,
): Promise<void> {
  const { host } = worker;
  const state = new StateTable(host);
  const claim = randomUUID();
  const amend = (allowed: (operation: Operation) => boolean, fields: Partial<Operation>): Promise<Control> =>
    changeControl(state, ({ operation, ...control }) =>
      operation?.holder === execution && operation.phase === 'closed' && allowed(operation)
        ? { ...control, operation: { ...operation, ...fields } }
        : undefined,
    );

  const control = await amend((operation) => !operation.claim, {
    claim,
    quietAt: invocation.deadline + REQUEST_TIMEOUT_MS,
  });
  if (control.operation?.claim !== claim) return;
  const { error, orderly } = await run(worker, control, control.operation, invocation);
  const quietAt = orderly ? undefined : host.clock.now() + REQUEST_TIMEOUT_MS;
  await amend((operation) => operation.claim === claim, { outcome: { error }, quietAt });
}

async function run(
  worker: Worker,
  control: Control,
  operation: Operation,
  invocation: Invocation,
): Promise<{ error?: string; orderly: boolean }> {
  const { clock, telemetry } = worker.host;
  const { revision, wiring } = operation.candidate!;
  if (revision.spec.code !== worker.code.id)
    return { error: "OnDeploy's Lambda does not carry the code of this revision.", orderly: true };

  let deadline = invocation.deadline - SECOND;
  const inTime = (): boolean => clock.now() < deadline;
  const lease: Lease = { mayStart: inTime, mayContinue: inTime, renewIfDue: () => undefined };
  const scope = worker.openScope({
    invocation,
    revision,
    lease,
    // Opening the gate wakes the timer Lambda for whatever is near.
    wakeups: (state) => new WakeupScheduler(clock, state, wiring, worker.memory, () => true),
    deploy: { logWrite: (scope) => undoLogger(scope, operation.id) },
  });
  try {
    const names = await scope.handlers.load();
    if ('error' in names) return { error: explain("The function's code did not load", names), orderly: true };
    if (!names.has('OnDeploy')) return { orderly: true };
    deadline = Math.min(deadline, clock.now() + revision.spec.settings.onDeployTimeoutMs);
    const thrown = await call(scope, actionFor(control, operation, clock.now()), inTime);
    if (thrown) telemetry.report('error', 'OnDeploy failed', { ...thrown });
    return {
      error: thrown && explain('OnDeploy failed', thrown),
      orderly: inTime() && scope.requests.retryCount === 0,
    };
  } finally {
    scope.end();
  }
}

function actionFor({ state, pausedAt }: Control, { id, startedAt }: Operation, now: number): Deployment {
  if (state === 'undeployed') return { kind: 'deploy', eventId: id, reason: 'deploy', delay: 0 };
  return { kind: 'deploy', eventId: id, reason: 'resume', delay: Math.max(0, now - (pausedAt ?? startedAt)) };
}

async function call(
  scope: InvocationScope,
  action: Deployment,
  inTime: () => boolean,
): Promise<SerializedError | undefined> {
  const outcome = await scope.call(action);
  if (outcome.kind === 'failed') return outcome.thrown;
  if (inTime()) return outcome.kind === 'interrupted' ? { error: messageOf(outcome.error) } : undefined;
  const { error } = timeoutOf(action, scope.revision.spec.settings.onDeployTimeoutMs);
  const { lastRetriedError } = scope.requests;
  return {
    error: lastRetriedError ? `${error} AWS had been failing with ${String(lastRetriedError)}` : error,
  };
}

/** The error with the place where it was thrown, which is all that fits a CloudFormation event. */
function explain(lead: string, { error, stack }: SerializedError): string {
  const frame = stack?.match(/^\s+(at .*)$/m)?.[1];
  return `${lead}: ${error.slice(0, 1500)}${frame ? `\n    ${frame}` : ''}`;
}
