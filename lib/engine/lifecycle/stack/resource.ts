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
/** Executions that CloudFormation asked for are named this and the request's id. */
const PREFIX = 'stack-';

/** New permissions take a while to spread, so errors are not final before this. */
const ERROR_PATIENCE_MS = 5 * MINUTE;
/** CloudFormation waits an hour. That leaves a rollback time for its last resort. */
const EXECUTION_PATIENCE_MS = 40 * MINUTE;
const LAST_PATIENCE_MS = 55 * MINUTE;

/** How a request ended. */
export interface Verdict {
  readonly ok: boolean;
  readonly message: string;
  /** What its execution was asked, if it had one. */
  readonly input?: string;
}

/** One event of a function's custom resource. Each call takes it as far as it can, and any can be repeated. */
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

  /** Never fails: what goes wrong here goes wrong again in `check`, which knows what to do about it. */
  async accept(now: number): Promise<Accepted> {
    const rollback = await this.isRollback().catch(ignore);
    await this.run(this.name, 0, Infinity, () => this.request()).catch(ignore);
    const PhysicalResourceId = this.event.PhysicalResourceId ?? PHYSICAL_ID;
    return { PhysicalResourceId, AcceptedAt: now, Forward: rollback === false };
  }

  /**
   * Undefined while the request has not ended. `age` is the time since it was accepted. A Delete, and an
   * Update of a rollback, always end in success.
   */
  async check(age: number): Promise<Verdict | undefined> {
    const verdict = await this.run(this.name, age, EXECUTION_PATIENCE_MS, () => this.request());
    if (!verdict || verdict.ok) return verdict;
    if (this.event.RequestType === 'Delete') return { ...verdict, ok: true };
    if (verdict.input === undefined)
      return { ...verdict, ok: !this.event.Forward && (await this.isRollback().catch(() => false)) };
    // Not the stack's status now: the update that a rollback has overtaken is still being polled.
    const apply = JSON.parse(verdict.input) as Apply;
    if (!apply.rollback) return verdict;
    // The versions that the control row names may be about to go. OnDeploy may have run, and must not again.
    const lastResort = await this.run(`${this.name}-paused`, age, LAST_PATIENCE_MS, async () => ({
      ...apply,
      failed: verdict.message,
    }));
    return lastResort && { ...lastResort, ok: true };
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

  /** Starts the execution of this name unless it exists, and says how it ended. */
  private async run(
    name: string,
    age: number,
    patience: number,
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
      if (age < patience) return undefined;
      const message = `The operation did not end within ${patience / MINUTE} minutes.`;
      await aws.stop(machine, (other) => other === name, message);
      return { ok: false, message, input: execution?.input };
    } catch (error) {
      if (error instanceof UserError) return { ok: false, message: error.message };
      const { name: kind } = error as Error;
      // A poll that is throttled says nothing of an execution that is well under way.
      const passing = !starting && !kind.startsWith('AccessDenied');
      const gone = kind === 'StateMachineDoesNotExist' && this.event.RequestType === 'Delete';
      if (!gone && age < (passing ? patience : ERROR_PATIENCE_MS)) return undefined;
      return {
        ok: false,
        message: `The function's state machine could not be run: ${kind}: ${messageOf(error)}`,
      };
    }
  }

  /** CloudFormation has given up on any earlier request, which must not commit after this one. */
  private async start(name: string, request: Request): Promise<void> {
    const doomed = (other: string): boolean =>
      other !== name && (request.kind === 'undeploy' || other.startsWith(PREFIX));
    await this.aws.stop(this.machine, doomed, "A later request of the function's stack took over.");
    await this.aws.start(this.machine, name, request);
  }
}

function verdictOf({ status, output, error, cause = '' }: ExecutionSummary): Verdict {
  if (status === 'SUCCEEDED') return { ok: true, message: (JSON.parse(output!) as ExecutionResult).message };
  if (status !== 'FAILED') return { ok: false, message: `The operation was stopped. ${cause}`.trim() };
  if (error === REFUSED) return { ok: false, message: cause };
  return { ok: false, message: `The operation failed: ${describeCrash({ Error: error, Cause: cause })}` };
}
