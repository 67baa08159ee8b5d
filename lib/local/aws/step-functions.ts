import { StateMachine, type StateMachineDefinition } from 'aws-local-stepfunctions';
import { SECOND } from '../../core/clock.ts';
import { deferred, ignore, type Deferred } from '../../core/deferred.ts';
import { messageOf } from '../../core/errors.ts';
import type { LocalLambda } from './lambda.ts';
import { AwsError, unsupported } from './protocol.ts';
import { Activity, type Timeline } from './timeline.ts';

// The interpreter needs it, and Node 20 lacks it.
(Promise as { withResolvers?: unknown }).withResolvers ??= deferred;

export interface Execution {
  readonly executionArn: string;
  readonly stateMachineArn: string;
  readonly name: string;
  readonly input: string;
  /** Epoch seconds. */
  readonly startDate: number;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'ABORTED';
  output?: string;
  error?: string;
  cause?: string;
}

export interface MachineDefinition {
  readonly StartAt: string;
  readonly States: Record<string, object>;
}

interface State {
  readonly Type: string;
  readonly Retry?: unknown;
  readonly SecondsPath?: string;
  readonly Next?: string;
  readonly ItemProcessor?: MachineDefinition;
}

interface Run {
  readonly execution: Execution;
  readonly activity: Activity;
  readonly ended: Deferred<Execution>;
  /** Rejects the tasks under way, as the interpreter cannot abort them. */
  readonly halt: Deferred<never>;
}

/** Called before and after each task and wait. It may stop the execution, or throw to fail the task. */
export type StateHook = (state: string, moment: 'before' | 'after', execution: Execution) => unknown;

/** The interpreter's task timeouts take real time, and its default is a minute. */
const NO_TIMEOUT = 86_400;

/** Step Functions, with its waits on the virtual clock. */
export class LocalStepFunctions {
  readonly machines = new Map<string, MachineDefinition>();
  readonly hooks = new Set<StateHook>();
  private readonly runs = new Map<string, Run>();

  constructor(
    private readonly timeline: Timeline,
    private readonly lambda: LocalLambda,
    private readonly onEnd: (execution: Execution) => void,
  ) {}

  handle(
    action: string,
    input: {
      stateMachineArn: string;
      name: string;
      input: string;
      executionArn: string;
      statusFilter?: string;
    },
  ): object {
    switch (action) {
      case 'StartExecution':
        return this.start(input.stateMachineArn, input.name, input.input);
      case 'DescribeExecution':
        return this.run(input.executionArn).execution;
      case 'StopExecution':
        this.stop(input.executionArn);
        return { stopDate: this.timeline.now() / SECOND };
      case 'ListExecutions': {
        const matches = (each: Execution): boolean =>
          each.stateMachineArn === input.stateMachineArn &&
          (input.statusFilter ?? each.status) === each.status;
        return { executions: this.executions().filter(matches).reverse() };
      }
      default:
        throw unsupported(`Step Functions' ${action}`);
    }
  }

  executions(): Execution[] {
    return Array.from(this.runs.values(), ({ execution }) => execution);
  }

  start(stateMachineArn: string, name: string, input = '{}'): Execution {
    const definition = this.machines.get(stateMachineArn);
    if (!definition)
      throw new AwsError('StateMachineDoesNotExist', `State Machine Does Not Exist: '${stateMachineArn}'`);
    if (!/^[\w-]{1,80}$/.test(name)) throw new AwsError('InvalidName', `Invalid Name: '${name}'`);
    const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
    const earlier = this.runs.get(executionArn)?.execution;
    if (earlier?.status === 'RUNNING' && earlier.input === input) return earlier;
    if (earlier) throw new AwsError('ExecutionAlreadyExists', `Execution Already Exists: '${executionArn}'`);

    const execution: Execution = {
      executionArn,
      stateMachineArn,
      name,
      input,
      startDate: this.timeline.now() / SECOND,
      status: 'RUNNING',
    };
    const run: Run = {
      execution,
      activity: new Activity(this.timeline),
      ended: deferred(),
      halt: deferred(),
    };
    run.halt.promise.catch(ignore);
    this.runs.set(executionArn, run);
    this.interpret(run, definition).then(
      (output) => this.end(run, { status: 'SUCCEEDED', output: JSON.stringify(output) }),
      ({ cause }: { cause?: Error }) =>
        this.end(run, { status: 'FAILED', error: cause?.name, cause: cause?.message }),
    );
    return execution;
  }

  /** As on AWS, no Catch runs, and a Lambda that has been invoked runs on. */
  stop(executionArn: string): void {
    this.end(this.run(executionArn), { status: 'ABORTED' });
  }

  ended(executionArn: string): Promise<Execution> {
    return this.run(executionArn).ended.promise;
  }

  private run(executionArn: string): Run {
    const run = this.runs.get(executionArn);
    if (run) return run;
    throw new AwsError('ExecutionDoesNotExist', `Execution Does Not Exist: '${executionArn}'`);
  }

  private end({ execution, activity, ended, halt }: Run, result: Partial<Execution>): void {
    if (execution.status !== 'RUNNING') return;
    Object.assign(execution, result);
    halt.reject(
      Object.assign(new Error('The execution has ended.'), { isRetryable: false, isCatchable: false }),
    );
    this.onEnd(execution);
    activity.end();
    ended.resolve(execution);
  }

  private interpret(run: Run, definition: MachineDefinition): Promise<unknown> {
    const { execution } = run;
    const handlers: Record<string, (input: never) => Promise<unknown>> = {};
    const retryIntervalOverrides: Record<string, number> = {};
    const adapt = ({ StartAt, States }: MachineDefinition): MachineDefinition => ({
      StartAt,
      States: Object.fromEntries(
        Object.entries(States as Record<string, State>).map(([name, state]): [string, object] => {
          if (state.ItemProcessor) return [name, { ...state, ItemProcessor: adapt(state.ItemProcessor) }];
          if (state.Type !== 'Task' && state.Type !== 'Wait') return [name, state];
          const work =
            state.Type === 'Task'
              ? (input: never) => this.invoke(input)
              : ({ seconds }: { seconds: number }) => wait(run, seconds);
          handlers[name] = (input) =>
            Promise.race([run.halt.promise, this.perform(execution, name, () => work(input))]);
          retryIntervalOverrides[name] = 1;
          if (state.Type === 'Task') return [name, { TimeoutSeconds: NO_TIMEOUT, ...state }];
          return [
            name,
            {
              Type: 'Task',
              Parameters: { 'seconds.$': state.SecondsPath },
              TimeoutSeconds: NO_TIMEOUT,
              ResultPath: null,
              Next: state.Next,
            },
          ];
        }),
      ),
    });
    const machine = new StateMachine(adapt(definition) as StateMachineDefinition, {
      validationOptions: { noValidate: true },
    });
    const context = {
      Execution: { Id: execution.executionArn, Name: execution.name },
      StateMachine: { Id: execution.stateMachineArn },
    };
    const overrides = { taskResourceLocalHandlers: handlers as never, retryIntervalOverrides };
    return machine.run(JSON.parse(execution.input) as never, { context, overrides }).result;
  }

  private async perform(execution: Execution, state: string, work: () => Promise<unknown>): Promise<unknown> {
    for (const hook of this.hooks) if (execution.status === 'RUNNING') await hook(state, 'before', execution);
    const result = execution.status === 'RUNNING' ? await work() : null;
    for (const hook of this.hooks) if (execution.status === 'RUNNING') await hook(state, 'after', execution);
    return result;
  }

  private async invoke({
    FunctionName,
    Payload,
  }: {
    FunctionName: string;
    Payload: unknown;
  }): Promise<unknown> {
    try {
      return JSON.parse(
        JSON.stringify({
          Payload: (await this.lambda.invoke(FunctionName, structuredClone(Payload))) ?? null,
        }),
      );
    } catch (error) {
      const errorType = error instanceof AwsError ? `Lambda.${error.name}` : (error as Error).name;
      throw Object.assign(new Error(JSON.stringify({ errorType, errorMessage: messageOf(error) })), {
        name: errorType,
      });
    }
  }
}

async function wait({ activity }: Run, seconds: number): Promise<null> {
  if (seconds > 0) await activity.sleep(seconds * SECOND, 'soon');
  return null;
}
