import { randomUUID } from 'node:crypto';
import type { Clock } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { UserError } from '../../core/errors.ts';
import type { ExecutionResult, Request } from '../../core/spec/request.ts';
import { readControl, type Control, type State } from '../state/control.ts';
import type { StateTable } from '../state/state-table.ts';
import { hasFailures, listFailures } from './failures.ts';
import { readStatus } from './status.ts';
import { listTimers } from './timers.ts';
import type { Failure } from './failures.ts';
import type { Status } from './status.ts';
import type { PendingTimer } from './timers.ts';
import { poll } from './poll.ts';

/** A function's state machine. On AWS it is polled through the SDK, and the simulator runs it on its own clock. */
export interface StateMachine {
  /** Starts an execution, and gives its ARN. */
  start(name: string, request: Request): Promise<string>;
  /** Waits for an execution to end. While it runs, `onPoll` may be called now and then. */
  ended(executionArn: string, onPoll?: () => Promise<void>): Promise<EndedExecution>;
}

/** An execution as Step Functions describes it. */
export interface EndedExecution {
  readonly status?: string;
  readonly output?: string;
  readonly error?: string;
  readonly cause?: string;
}

/** How far an operation has come. */
export type Progress = 'started' | 'awaitingLock' | 'draining' | 'onDeploy' | 'undoing' | 'cleaning';

/** How a replay ended. The function's `state` is other than `deployed` if an operation cut the replay short. */
export interface ReplayResult {
  readonly state: State;
  readonly hasFailures: boolean;
}

/** An operation that was refused, failed or was stopped. */
export class OperationError extends UserError {}

/** What an operator can ask of one function and do to it. The command line and the simulator are views of this. */
export class FunctionAdmin {
  constructor(
    private readonly state: StateTable,
    private readonly machine: StateMachine,
    private readonly clock: Clock,
  ) {}

  status(): Promise<Status> {
    return readStatus(this.state);
  }

  /** Undefined until the function has a revision. */
  async sourceTable(): Promise<string | undefined> {
    const { revision } = await readControl(this.state);
    return revision?.spec.source.table;
  }

  timers(): Promise<PendingTimer[]> {
    return listTimers(this.state);
  }

  failures(limit?: number): Promise<Failure[]> {
    return listFailures(this.state, limit);
  }

  hasFailures(): Promise<boolean> {
    return hasFailures(this.state);
  }

  /** Runs an operation to its end, and gives its closing message. It throws `OperationError` unless it succeeded. */
  async operate(request: Request, onProgress?: (progress: Progress) => void): Promise<string> {
    const executionArn = await this.machine.start(`${request.kind}-${randomUUID()}`, request);
    onProgress?.('started');
    const onPoll = onProgress && (() => this.reportProgress(executionArn, onProgress));
    const { status, output, error, cause } = await this.machine.ended(executionArn, onPoll);
    if (status === 'SUCCEEDED' && output !== undefined)
      return (JSON.parse(output) as ExecutionResult).message;
    const failure = status === 'FAILED' ? (cause ?? error) : undefined;
    throw new OperationError(
      failure ||
        `The ${request.kind} was stopped (${status}). The next operation undoes what it left unfinished.`,
    );
  }

  /** The operation `replay` only begins a replay. This waits until the workers have been through the failures. */
  async replayEnded(): Promise<ReplayResult> {
    const state = await poll(this.clock, async () => {
      const control = await readControl(this.state);
      const isReplaying = control.replay !== undefined && control.state === 'deployed';
      return isReplaying ? undefined : control.state;
    });
    return { state, hasFailures: await this.hasFailures() };
  }

  private async reportProgress(
    executionArn: string,
    onProgress: (progress: Progress) => void,
  ): Promise<void> {
    // Progress is a courtesy, so a read that fails must not hide the operation's outcome.
    const control = await readControl(this.state).catch(ignore);
    const progress = control && progressOf(control, executionArn);
    if (progress) onProgress(progress);
  }
}

function progressOf({ operation }: Control, executionArn: string): Progress | undefined {
  if (!operation) return undefined;
  if (operation.holder !== executionArn) return 'awaitingLock';
  if (operation.phase !== 'closed') return operation.phase;
  return operation.claim ? 'onDeploy' : 'draining';
}
