import type { Step, StepName } from './step.ts';

type States = Record<string, object>;

/** The error of an execution that failed in an orderly way, with a message as its cause. Any other is a crash. */
export const REFUSED = 'Tablewake.Failed';

/** These errors mean that OnDeploy's Lambda started and died. Trying again would only hide the cause. */
const CRASH_ERRORS = [
  'States.Timeout',
  'Sandbox.Timedout',
  'Sandbox.Failure',
  'Lambda.Unknown',
  'Runtime.ExitError',
  'Runtime.OutOfMemory',
  'Runtime.ImportModuleError',
  'Runtime.UnhandledPromiseRejection',
  'Runtime.NodeJsExit',
];

/** Longer than any Lambda's own timeout. That must come first, as a task that times out leaves its Lambda running. */
const WORKER_TIMEOUT_SECONDS = 960;

const BACK_OFF = { ErrorEquals: ['States.ALL'], IntervalSeconds: 1, BackoffRate: 2, MaxDelaySeconds: 20 };

/**
 * The one state machine behind `cdk deploy`, the CLI and local mode. It holds no logic of its own. Each task
 * reads the control row and answers with a `Step`, which names the next state. So any task can be repeated, and
 * another execution can take over at any point.
 *
 *   Lock ► Drain ► OnDeploy ► Commit ► Clean ► Succeed
 *                               └► Undo ► Clean ► Fail
 *   Plan ► Work ► Plan …      (backfill, parked records and replay, in an execution of their own)
 */
export function machineDefinition(
  controlArn: string,
  partition = 'aws',
): { StartAt: string; States: States } {
  const Resource = `arn:${partition}:states:::lambda:invoke`;
  /** A task of the control Lambda, and the choice after it. `edges` maps each answer to the state that follows. */
  const task = (step: StepName, edges: Partial<Record<Step['next'], string>>): States => ({
    [step]: controlTask(Resource, controlArn, step),
    [`After${step}`]: choose('$.step.next', edges),
  });

  return {
    StartAt: 'Begin',
    States: {
      Begin: { Type: 'Pass', Parameters: { 'request.$': '$' }, Next: 'Kind' },
      Kind: {
        Type: 'Choice',
        Choices: [{ Variable: '$.request.kind', StringEquals: 'catchUp', Next: 'Plan' }],
        Default: 'Lock',
      },

      ...task('Lock', {
        Lock: 'AwaitLock',
        Drain: 'Drain',
        Undo: 'AwaitQuiet',
        Clean: 'Clean',
        Succeed: 'Succeed',
      }),
      AwaitLock: wait('Lock'),
      Drain: wait('AfterDrain'),
      AfterDrain: { ...choose('$.step.afterwards', { OnDeploy: 'OnDeploy' }), Default: 'Commit' },
      OnDeploy: onDeployTask(Resource),
      ...task('Commit', { Undo: 'AwaitQuiet', Clean: 'Clean' }),
      AwaitQuiet: wait('Undo'),
      ...task('Undo', { Undo: 'AwaitQuiet', Clean: 'Clean' }),
      ...task('Clean', { Clean: 'Clean', Lock: 'Lock', Succeed: 'Succeed' }),

      ...task('Plan', { Work: 'AwaitWorkers', Succeed: 'Succeed' }),
      AwaitWorkers: wait('Work'),
      Work: catchUpRound(Resource),

      Succeed: { Type: 'Pass', Parameters: { 'message.$': '$.step.message' }, End: true },
      Fail: { Type: 'Fail', Error: REFUSED, CausePath: '$.step.message' },
    },
  };
}

function controlTask(Resource: string, controlArn: string, step: StepName): object {
  return {
    Type: 'Task',
    Resource,
    Parameters: {
      FunctionName: controlArn,
      Payload: {
        step,
        'execution.$': '$$.Execution.Id',
        'stateMachine.$': '$$.StateMachine.Id',
        'data.$': '$',
      },
    },
    ResultSelector: { 'step.$': '$.Payload', 'request.$': '$$.Execution.Input' },
    Retry: [{ ...BACK_OFF, MaxAttempts: 10 }],
    Next: `After${step}`,
  };
}

/** However this task ends, Commit comes next, and reads OnDeploy's outcome from the control row. */
function onDeployTask(Resource: string): object {
  return {
    Type: 'Task',
    Resource,
    Parameters: { 'FunctionName.$': '$.step.lambda', Payload: { 'execution.$': '$$.Execution.Id' } },
    TimeoutSeconds: WORKER_TIMEOUT_SECONDS,
    ResultPath: null,
    // A new role's permissions take a while to spread, so other errors are retried. That is safe, because only
    // the invocation that claims the operation runs OnDeploy.
    Retry: [
      { ErrorEquals: CRASH_ERRORS, MaxAttempts: 0 },
      { ...BACK_OFF, MaxAttempts: 6 },
    ],
    Catch: [{ ErrorEquals: ['States.ALL'], ResultPath: '$.crash', Next: 'Commit' }],
    Next: 'Commit',
  };
}

/** Invokes the catch-up Lambda for all the jobs at once. Plan comes next, whether or not one of them crashes. */
function catchUpRound(Resource: string): object {
  return {
    Type: 'Map',
    ItemsPath: '$.step.jobs',
    ItemSelector: { 'lambda.$': '$.step.lambda', 'job.$': '$$.Map.Item.Value' },
    ItemProcessor: {
      StartAt: 'CatchUp',
      States: {
        CatchUp: {
          Type: 'Task',
          Resource,
          Parameters: { 'FunctionName.$': '$.lambda', 'Payload.$': '$.job' },
          TimeoutSeconds: WORKER_TIMEOUT_SECONDS,
          OutputPath: '$.Payload',
          End: true,
        },
      },
    },
    ResultPath: '$.worked',
    Catch: [{ ErrorEquals: ['States.ALL'], ResultPath: '$.worked', Next: 'Plan' }],
    Next: 'Plan',
  };
}

function wait(Next: string): object {
  return { Type: 'Wait', SecondsPath: '$.step.seconds', Next };
}

function choose(Variable: string, edges: Record<string, string>): object {
  return {
    Type: 'Choice',
    Choices: Object.entries(edges).map(([StringEquals, Next]) => ({ Variable, StringEquals, Next })),
    Default: 'Fail',
  };
}
