import type { Item } from '../../core/items/item.ts';
import type { Request } from '../../core/spec/request.ts';
import type { Host } from '../../io/aws/host.ts';
import type { Job, JobResult } from '../sources/catch-up/jobs.ts';
import type { StateTable } from '../state/state-table.ts';

/** The tasks of the state machine that the control Lambda performs. */
export type StepName = 'Lock' | 'Commit' | 'Undo' | 'Clean' | 'Plan';

/** A task's answer. It says where the execution goes next, and carries what that state needs. */
export interface Step {
  readonly next: 'Lock' | 'Drain' | 'OnDeploy' | 'Commit' | 'Undo' | 'Clean' | 'Work' | 'Succeed' | 'Fail';
  /** How long to wait first. */
  readonly seconds: number;
  /** What the user is told when the execution ends. */
  readonly message?: string;
  /** For `Drain` and `Clean`: the state that follows them. */
  readonly afterwards?: Step['next'];
  /** For `OnDeploy` and `Work`: the Lambda version to invoke. */
  readonly lambda?: string;
  /** For `Undo`: where to go on in the undo log. */
  readonly cursor?: UndoCursor;
  /** For `Work`: one job for each invocation of the catch-up Lambda. */
  readonly jobs?: readonly Job[];
  /** For the next `Plan`: how many rounds this execution has handed out. */
  readonly round?: number;
  /** For the next `Plan`: how many rounds in a row have made no progress. */
  readonly stalls?: number;
}

export interface UndoCursor {
  readonly shard: number;
  readonly after?: Item;
}

/** What Step Functions says of a Lambda that failed. */
export interface Crash {
  readonly Error?: string;
  readonly Cause?: string;
}

/** The control Lambda's event for one task. */
export interface StepEvent {
  readonly step: StepName;
  readonly execution: string;
  readonly stateMachine: string;
  readonly data: {
    readonly request: Request;
    /** The answer of the previous task. */
    readonly step?: Step;
    /** Set if OnDeploy's Lambda failed. */
    readonly crash?: Crash;
    /** How the last round of catch-up work ended. */
    readonly worked?: JobResult[] | Crash;
  };
}

export interface StepContext extends StepEvent {
  readonly host: Host;
  readonly state: StateTable;
}
