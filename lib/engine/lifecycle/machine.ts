import type { Step, StepName } from './step.ts';

type States = Record<string, object>;

/** The error of an execution that ended as planned, with its message as the cause. Any other is a task's crash. */
export const REFUSED = 'Tablewake.Failed';

/** Errors that say that OnDeploy's Lambda started and died. Trying again would only hide the cause. */
const DEATHS = [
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

/** Longer than any Lambda's own timeout, which must come first: a task that times out leaves its Lambda running. */
const WORKER_TIMEOUT_SECONDS = 960;

const backOff = { ErrorEquals: ['States.ALL'], IntervalSeconds: 1, BackoffRate: 2, MaxDelaySeconds: 20 };

/**
 * The one state machine behind `cdk deploy`, the CLI and local mode. Each task reads the control row and
 * answers with a `Step`, so any of them can be repeated, and another execution can take over from any.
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
  const task = (step: StepName, edges: Partial<Record<Step['next'], string>>): States => ({
    [step]: {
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
      Retry: [{ ...backOff, MaxAttempts: 10 }],
      Next: `After${step}`,
    },
    [`After${step}`]: choose('$.step.next', edges),
  });
  const wait = (Next: string): object => ({ Type: 'Wait', SecondsPath: '$.step.seconds', Next });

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
      OnDeploy: {
        Type: 'Task',
        Resource,
        Parameters: { 'FunctionName.$': '$.step.lambda', Payload: { 'execution.$': '$$.Execution.Id' } },
        TimeoutSeconds: WORKER_TIMEOUT_SECONDS,
        ResultPath: null,
        // New permissions take a while to spread. Only the invocation that claims the operation runs OnDeploy.
        Retry: [
          { ErrorEquals: DEATHS, MaxAttempts: 0 },
          { ...backOff, MaxAttempts: 6 },
        ],
        Catch: [{ ErrorEquals: ['States.ALL'], ResultPath: '$.crash', Next: 'Commit' }],
        Next: 'Commit',
      },
      ...task('Commit', { Undo: 'AwaitQuiet', Clean: 'Clean' }),
      AwaitQuiet: wait('Undo'),
      ...task('Undo', { Undo: 'AwaitQuiet', Clean: 'Clean' }),
      ...task('Clean', { Clean: 'Clean', Lock: 'Lock', Succeed: 'Succeed' }),

      ...task('Plan', { Work: 'AwaitWorkers', Succeed: 'Succeed' }),
      AwaitWorkers: wait('Work'),
      Work: {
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
      },

      Succeed: { Type: 'Pass', Parameters: { 'message.$': '$.step.message' }, End: true },
      Fail: { Type: 'Fail', Error: REFUSED, CausePath: '$.step.message' },
    },
  };
}

function choose(Variable: string, edges: Record<string, string>): object {
  return {
    Type: 'Choice',
    Choices: Object.entries(edges).map(([StringEquals, Next]) => ({ Variable, StringEquals, Next })),
    Default: 'Fail',
  };
}
