import { SECOND } from '../../core/clock.ts';
import { deferred, ignore, type Deferred } from '../../core/deferred.ts';
import { Activity } from './activity.ts';
import type { LocalLambda } from './lambda.ts';
import { AwsError, unsupported } from './protocol.ts';
import { interpret, type MachineDefinition } from './step-functions/interpreter.ts';
import { invokeTask } from './step-functions/lambda-task.ts';
import type { Timeline } from './timeline.ts';

/** An execution, as DescribeExecution returns it. */
export interface Execution {
  readonly executionArn: string;
  readonly stateMachineArn: string;
  readonly name: string;
  readonly input: string;
  /** In seconds since 1970. */
  readonly startDate: number;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'ABORTED';
  output?: string;
  error?: string;
  cause?: string;
}

/** The fields of all the supported requests. Each request has only some of them. */
export interface StepFunctionsInput {
  readonly stateMachineArn: string;
  readonly name: string;
  readonly input: string;
  readonly executionArn: string;
  readonly statusFilter?: string;
}

/** Called before and after each task and wait. It may stop the execution, or throw to fail the task. */
export type StateHook = (state: string, moment: 'before' | 'after', execution: Execution) => unknown;

/** An execution, with what it takes to run and end it. */
interface Run {
  readonly execution: Execution;
  readonly activity: Activity;
  readonly ended: Deferred<Execution>;
  /** Rejects when the execution ends. The interpreter cannot abort a task, so each task races against this. */
  readonly halted: Deferred<never>;
}

const EXECUTION_NAME = /^[\w-]{1,80}$/;

/** The stand-in for Step Functions. Its waits are on the virtual clock. */
export class LocalStepFunctions {
  /** The state machines by ARN. */
  readonly machines = new Map<string, MachineDefinition>();
  readonly hooks = new Set<StateHook>();
  private readonly runs = new Map<string, Run>();

  constructor(
    private readonly timeline: Timeline,
    private readonly lambda: LocalLambda,
    private readonly onEnd: (execution: Execution) => void,
  ) {}

  handle(action: string, input: StepFunctionsInput): object {
    switch (action) {
      case 'StartExecution':
        return this.start(input.stateMachineArn, input.name, input.input);
      case 'DescribeExecution':
        return this.findRun(input.executionArn).execution;
      case 'StopExecution':
        this.stop(input.executionArn);
        return { stopDate: this.timeline.now() / SECOND };
      case 'ListExecutions':
        return { executions: this.listNewestFirst(input) };
      default:
        throw unsupported(`Step Functions' ${action}`);
    }
  }

  executions(): Execution[] {
    return Array.from(this.runs.values(), ({ execution }) => execution);
  }

  /** As on AWS, repeating the request while its execution is running returns that execution. */
  start(stateMachineArn: string, name: string, input = '{}'): Execution {
    const definition = this.machines.get(stateMachineArn);
    if (!definition)
      throw new AwsError('StateMachineDoesNotExist', `State Machine Does Not Exist: '${stateMachineArn}'`);
    if (!EXECUTION_NAME.test(name)) throw new AwsError('InvalidName', `Invalid Name: '${name}'`);

    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
    const earlier = this.runs.get(executionArn)?.execution;
    if (earlier?.status === 'RUNNING' && earlier.input === input) return earlier;
    if (earlier) throw new AwsError('ExecutionAlreadyExists', `Execution Already Exists: '${executionArn}'`);

    const startDate = this.timeline.now() / SECOND;
    const execution: Execution = { executionArn, stateMachineArn, name, input, startDate, status: 'RUNNING' };
    this.launch(execution, definition);
    return execution;
  }

  /** As on AWS, no Catch runs, and a Lambda that has been invoked runs on. */
  stop(executionArn: string): void {
    this.end(this.findRun(executionArn), { status: 'ABORTED' });
  }

  /** Resolves when the execution has ended, whatever its outcome. */
  ended(executionArn: string): Promise<Execution> {
    return this.findRun(executionArn).ended.promise;
  }

  private listNewestFirst({ stateMachineArn, statusFilter }: StepFunctionsInput): Execution[] {
    return this.executions()
      .filter((execution) => execution.stateMachineArn === stateMachineArn)
      .filter(({ status }) => statusFilter === undefined || status === statusFilter)
      .reverse();
  }

  private findRun(executionArn: string): Run {
    const run = this.runs.get(executionArn);
    if (run) return run;
    throw new AwsError('ExecutionDoesNotExist', `Execution Does Not Exist: '${executionArn}'`);
  }

  private launch(execution: Execution, definition: MachineDefinition): void {
    const activity = new Activity(this.timeline);
    const run: Run = { execution, activity, ended: deferred(), halted: deferred() };
    run.halted.promise.catch(ignore);
    this.runs.set(execution.executionArn, run);

    const context = {
      Execution: { Id: execution.executionArn, Name: execution.name },
      StateMachine: { Id: execution.stateMachineArn },
    };
    const runState = (state: string, work: () => Promise<unknown>): Promise<unknown> =>
      Promise.race([run.halted.promise, this.withHooks(execution, state, work)]);
    const result = interpret(definition, JSON.parse(execution.input), context, {
      task: (state, task) => runState(state, () => invokeTask(this.lambda, task)),
      wait: (state, seconds) => runState(state, () => wait(activity, seconds)),
    });
    result.then(
      (output) => this.end(run, { status: 'SUCCEEDED', output: JSON.stringify(output) }),
      ({ cause }: { cause?: Error }) =>
        this.end(run, { status: 'FAILED', error: cause?.name, cause: cause?.message }),
    );
  }

  /** Any hook may stop the execution, so its status is checked again before each step. */
  private async withHooks(
    execution: Execution,
    state: string,
    work: () => Promise<unknown>,
  ): Promise<unknown> {
    for (const hook of this.hooks) {
      if (execution.status === 'RUNNING') await hook(state, 'before', execution);
    }
    const result = execution.status === 'RUNNING' ? await work() : null;
    for (const hook of this.hooks) {
      if (execution.status === 'RUNNING') await hook(state, 'after', execution);
    }
    return result;
  }

  private end({ execution, activity, ended, halted }: Run, outcome: Partial<Execution>): void {
    if (execution.status !== 'RUNNING') return;
    Object.assign(execution, outcome);
    // These two flags keep the interpreter from applying a state's Retry or Catch.
    const flags = { isRetryable: false, isCatchable: false };
    halted.reject(Object.assign(new Error('The execution has ended.'), flags));
    this.onEnd(execution);
    activity.end();
    ended.resolve(execution);
  }
}

async function wait(activity: Activity, seconds: number): Promise<null> {
  if (seconds > 0) await activity.sleep(seconds * SECOND, 'soon');
  return null;
}
