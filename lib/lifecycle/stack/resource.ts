import { MINUTE } from '../../clock.ts';
import { ignore } from '../../deferred.ts';
import { messageOf, UserError } from '../../errors.ts';
import type { Request, Result } from '../request.ts';
import { applyOf, type Accepted, type StackEvent } from './events.ts';
import type { Execution, StackAws } from './stack-aws.ts';

/** A changed id would make CloudFormation send a Delete for the old one, and so undeploy the function. */
const PHYSICAL_ID = 'tablewake-function';
/** Executions that CloudFormation asked for are named this and the request's id. */
const PREFIX = 'stack-';

/** New permissions take a while to spread, so errors are not final before this. */
const ERROR_PATIENCE_MS = 5 * MINUTE;
/** CloudFormation waits an hour. That leaves a rollback time for its last resort. */
const EXECUTION_PATIENCE_MS = 40 * MINUTE;
const LAST_PATIENCE_MS = 55 * MINUTE;

/** How a request ended. Undefined while it has not. */
export type Verdict = { readonly ok: boolean; readonly message: string } | undefined;

/** One event of a function's custom resource. Each call takes it as far as it can, and any can be repeated. */
export class StackRequest {
  private readonly machine: string;
  private readonly name: string;

  constructor(
    private readonly aws: StackAws,
    private readonly event: StackEvent,
  ) {
    this.machine = event.ResourceProperties.StateMachine;
    this.name = PREFIX + event.RequestId;
  }

  /** Never fails: what goes wrong here goes wrong again in `check`, which knows what to do about it. */
  async accept(now: number): Promise<Accepted> {
    await this.run(this.name, 0, Infinity, () => this.request()).catch(ignore);
    return { PhysicalResourceId: this.event.PhysicalResourceId ?? PHYSICAL_ID, AcceptedAt: now };
  }

  /** `age` is the time since it was accepted. A Delete, and an Update of a rollback, always end in success. */
  async check(age: number): Promise<Verdict> {
    const verdict = await this.run(this.name, age, EXECUTION_PATIENCE_MS, () => this.request());
    if (!verdict || verdict.ok || this.event.RequestType === 'Create') return verdict;
    if (this.event.RequestType === 'Delete') return { ...verdict, ok: true };
    const rollback = await this.aws.isRollingBack(this.event.StackId).catch(ignore);
    if (rollback === undefined && age < ERROR_PATIENCE_MS) return undefined;
    if (!rollback) return verdict;
    // The versions that the control row names may be about to go. OnDeploy may have run, and must not again.
    const lastResort = await this.run(`${this.name}-paused`, age, LAST_PATIENCE_MS, async () => ({
      ...applyOf(this.event),
      rollback,
      failed: verdict.message,
    }));
    return lastResort && { ...lastResort, ok: true };
  }

  private async request(): Promise<Request> {
    const { RequestType, StackId } = this.event;
    if (RequestType === 'Delete') return { kind: 'undeploy' };
    return {
      ...applyOf(this.event),
      rollback: RequestType === 'Update' && (await this.aws.isRollingBack(StackId)),
    };
  }

  /** Starts the execution of this name unless it exists, and says how it ended. */
  private async run(
    name: string,
    age: number,
    patience: number,
    request: () => Promise<Request>,
  ): Promise<Verdict> {
    const { aws, machine } = this;
    let starting = false;
    try {
      const execution = await aws.describe(machine, name);
      if (!execution) {
        starting = true;
        const input = await request();
        // CloudFormation has given up on any earlier request, which must not commit after this one.
        const doomed = (other: string): boolean =>
          other !== name && (input.kind === 'undeploy' || other.startsWith(PREFIX));
        await aws.stop(machine, doomed, "A later request of the function's stack took over.");
        await aws.start(machine, name, input);
      } else if (execution.status !== 'RUNNING') {
        return verdictOf(execution);
      }
      if (age < patience) return undefined;
      const message = `The operation did not end within ${patience / MINUTE} minutes.`;
      await aws.stop(machine, (other) => other === name, message);
      return { ok: false, message };
    } catch (error) {
      const { name: kind } = error as Error;
      if (error instanceof UserError) return { ok: false, message: error.message };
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
}

function verdictOf({ status, output, cause }: Execution): Verdict {
  if (status === 'SUCCEEDED') return { ok: true, message: (JSON.parse(output!) as Result).message };
  return {
    ok: false,
    message: status === 'FAILED' && cause ? cause : `The operation was stopped. ${cause ?? ''}`.trim(),
  };
}
