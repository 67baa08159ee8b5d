import { MINUTE } from '../../../core/clock.ts';
import { ignore } from '../../../core/deferred.ts';
import { messageOf, UserError } from '../../../core/errors.ts';
import { describeCrash } from '../crash.ts';
import { REFUSED } from '../machine.ts';
import type { Apply, Request, ExecutionResult } from '../../../core/spec/request.ts';
import { applyOf, type Accepted, type StackEvent } from './events.ts';
import type { ExecutionSummary, StackAws } from './stack-aws.ts';

/** A changed id would make CloudFormation send a Delete for the old one, and so undeploy the function. */
const PHYSICAL_ID = 'tablewake-function';
/** An execution that CloudFormation asked for is named with this prefix and the id of its request. */
const PREFIX = 'stack-';

/** New permissions take a while to spread, so an error in starting an execution is not final before this. */
const START_TIMEOUT_MS = 5 * MINUTE;
/** CloudFormation waits for an hour. Giving up sooner leaves a failed rollback the time to pause the function. */
const EXECUTION_TIMEOUT_MS = 40 * MINUTE;
const PAUSE_TIMEOUT_MS = 55 * MINUTE;

/** How a request ended. */
export interface Verdict {
  readonly ok: boolean;
  readonly message: string;
  /** The input of the request's execution, if one was started. */
  readonly input?: string;
}

/**
 * One CloudFormation event for a function's custom resource. It becomes one execution of the function's state
 * machine. CDK's Provider calls `accept` once, and then polls `check`. The execution is named after the event,
 * so either call can start it, and either can be repeated.
 */
export class StackRequest {
  private readonly machine: string;
  private readonly name: string;

  constructor(
    private readonly aws: StackAws,
    private readonly event: StackEvent & Partial<Accepted>,
  ) {
    this.machine = event.ResourceProperties.StateMachine;
    this.name = PREFIX + event.RequestId;
  }

  /** Never fails. Whatever goes wrong here goes wrong again in `check`, which knows what to do about it. */
  async accept(now: number): Promise<Accepted> {
    const rollback = await this.isRollback().catch(ignore);
    await this.startOrPoll(this.name, 0, Infinity, () => this.request()).catch(ignore);
    const PhysicalResourceId = this.event.PhysicalResourceId ?? PHYSICAL_ID;
    return { PhysicalResourceId, AcceptedAt: now, Forward: rollback === false };
  }

  /**
   * Returns undefined while the request has not ended. `age` is the time since it was accepted. A Delete and a
   * rollback always end in success, because their failure would leave the stack stuck.
   */
  async check(age: number): Promise<Verdict | undefined> {
    const verdict = await this.startOrPoll(this.name, age, EXECUTION_TIMEOUT_MS, () => this.request());
    if (!verdict || verdict.ok) return verdict;
    if (this.event.RequestType === 'Delete') return { ...verdict, ok: true };
    if (verdict.input === undefined) {
      const isRollback = !this.event.Forward && (await this.isRollback().catch(() => false));
      return { ...verdict, ok: isRollback };
    }
    // The execution's input says whether this is a rollback. The stack's status cannot, since an update that a
    // rollback has overtaken is still being polled.
    const apply = JSON.parse(verdict.input) as Apply;
    return apply.rollback ? this.pauseAfterFailedRollback(apply, verdict.message, age) : verdict;
  }

  /**
   * The stack may be about to delete the Lambda versions that the control row names, so the rollback's revision
   * must still be stored. Its OnDeploy may have run, and must not run again. So a second execution stores the
   * revision without it, and leaves the function paused.
   */
  private async pauseAfterFailedRollback(
    apply: Apply,
    failed: string,
    age: number,
  ): Promise<Verdict | undefined> {
    const request = async (): Promise<Request> => ({ ...apply, failed });
    const verdict = await this.startOrPoll(`${this.name}-paused`, age, PAUSE_TIMEOUT_MS, request);
    return verdict && { ...verdict, ok: true };
  }

  private async isRollback(): Promise<boolean> {
    return this.event.RequestType === 'Update' && this.aws.isRollingBack(this.event.StackId);
  }

  private async request(): Promise<Request> {
    if (this.event.RequestType === 'Delete') return { kind: 'undeploy' };
    const rollback = await this.isRollback();
    if (rollback && this.event.Forward) throw new UserError('The stack has given this update up.');
    return { ...applyOf(this.event), rollback };
  }

  /** Starts the execution of this name unless it exists. Returns how it ended, or undefined to be polled again. */
  private async startOrPoll(
    name: string,
    age: number,
    timeoutMs: number,
    request: () => Promise<Request>,
  ): Promise<Verdict | undefined> {
    const { aws, machine } = this;
    let starting = false;
    try {
      const execution = await aws.describe(machine, name);
      if (execution && execution.status !== 'RUNNING')
        return { ...verdictOf(execution), input: execution.input };
      starting = !execution;
      if (starting) await this.start(name, await request());
      if (age < timeoutMs) return undefined;
      const message = `The operation did not end within ${timeoutMs / MINUTE} minutes.`;
      await aws.stop(machine, (other) => other === name, message);
      return { ok: false, message, input: execution?.input };
    } catch (error) {
      if (error instanceof UserError) return { ok: false, message: error.message };
      const { name: code } = error as Error;
      // A poll that is throttled says nothing about an execution that is under way, which keeps its whole time.
      const onlyPollFailed = !starting && !code.startsWith('AccessDenied');
      const giveUpAt = onlyPollFailed ? timeoutMs : START_TIMEOUT_MS;
      const nothingToUndeploy = code === 'StateMachineDoesNotExist' && this.event.RequestType === 'Delete';
      if (age < giveUpAt && !nothingToUndeploy) return undefined;
      return {
        ok: false,
        message: `The function's state machine could not be run: ${code}: ${messageOf(error)}`,
      };
    }
  }

  /**
   * CloudFormation has given up on any earlier request of the stack. Its execution is stopped first, so that it
   * cannot commit after this one. An undeploy stops every other execution too.
   */
  private async start(name: string, request: Request): Promise<void> {
    const isSuperseded = (other: string): boolean =>
      other !== name && (request.kind === 'undeploy' || other.startsWith(PREFIX));
    await this.aws.stop(this.machine, isSuperseded, "A later request of the function's stack took over.");
    await this.aws.start(this.machine, name, request);
  }
}

function verdictOf({ status, output, error, cause = '' }: ExecutionSummary): Verdict {
  if (status === 'SUCCEEDED') return { ok: true, message: (JSON.parse(output!) as ExecutionResult).message };
  if (status !== 'FAILED') return { ok: false, message: `The operation was stopped. ${cause}`.trim() };
  if (error === REFUSED) return { ok: false, message: cause };
  return { ok: false, message: `The operation failed: ${describeCrash({ Error: error, Cause: cause })}` };
}
