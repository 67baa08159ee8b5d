import { StateMachine, type StateMachineDefinition } from 'aws-local-stepfunctions';
import { deferred } from '../../../core/deferred.ts';

// The library needs this, and Node 20 lacks it.
(Promise as { withResolvers?: unknown }).withResolvers ??= deferred;

export interface MachineDefinition {
  readonly StartAt: string;
  readonly States: Record<string, object>;
}

/** The parameters of a Task state. Every task is taken to invoke a Lambda. */
export interface LambdaTask {
  readonly FunctionName: string;
  readonly Payload: unknown;
}

/** Carries out the states that reach beyond the state machine. Each is given the name of its state. */
export interface StateHandlers {
  task(state: string, task: LambdaTask): Promise<unknown>;
  wait(state: string, seconds: number): Promise<unknown>;
}

interface State {
  readonly Type: string;
  readonly SecondsPath?: string;
  readonly Next?: string;
  readonly ItemProcessor?: MachineDefinition;
}

/** The library's settings for single states, by the state's name. */
interface Overrides {
  readonly taskResourceLocalHandlers: Record<string, (input: never) => Promise<unknown>>;
  readonly retryIntervalOverrides: Record<string, number>;
}

/** The library times tasks out in real time, by default after a minute. A day is as good as never. */
const TASK_TIMEOUT_SECONDS = 86_400;
/** It waits between retries in real time too. */
const RETRY_INTERVAL_MS = 1;

/**
 * Runs a state machine with the library `aws-local-stepfunctions`, and resolves with its output. If the
 * execution fails, the `cause` of the rejection is the error that failed it.
 */
export function interpret(
  definition: MachineDefinition,
  input: unknown,
  context: Record<string, unknown>,
  handlers: StateHandlers,
): Promise<unknown> {
  const overrides: Overrides = { taskResourceLocalHandlers: {}, retryIntervalOverrides: {} };
  const adapted = adaptMachine(definition, handlers, overrides) as StateMachineDefinition;
  const machine = new StateMachine(adapted, { validationOptions: { noValidate: true } });
  return machine.run(input as never, { context, overrides: overrides as never }).result;
}

/** Returns the definition as the library is to run it, and adds its tasks and waits to `overrides`. */
function adaptMachine(
  { StartAt, States }: MachineDefinition,
  handlers: StateHandlers,
  overrides: Overrides,
): MachineDefinition {
  function override(name: string, handler: (input: never) => Promise<unknown>): void {
    overrides.taskResourceLocalHandlers[name] = handler;
    overrides.retryIntervalOverrides[name] = RETRY_INTERVAL_MS;
  }

  function adaptState(name: string, state: State): object {
    if (state.ItemProcessor) {
      return { ...state, ItemProcessor: adaptMachine(state.ItemProcessor, handlers, overrides) };
    }
    if (state.Type === 'Task') {
      override(name, (task: LambdaTask) => handlers.task(name, task));
      return { TimeoutSeconds: TASK_TIMEOUT_SECONDS, ...state };
    }
    if (state.Type === 'Wait') {
      override(name, ({ seconds }: { seconds: number }) => handlers.wait(name, seconds));
      return waitAsTask(state);
    }
    return state;
  }

  const states = Object.entries(States).map(([name, state]) => [name, adaptState(name, state as State)]);
  return { StartAt, States: Object.fromEntries(states) };
}

/** The library would wait in real time. As a task, the wait can use the virtual clock. */
function waitAsTask({ SecondsPath, Next }: State): object {
  return {
    Type: 'Task',
    Parameters: { 'seconds.$': SecondsPath },
    TimeoutSeconds: TASK_TIMEOUT_SECONDS,
    ResultPath: null,
    Next,
  };
}
