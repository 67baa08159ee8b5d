import type { Host } from '../../io/aws/host.ts';
import type { Item } from '../../core/items/item.ts';
import type { StateTable } from '../state/state-table.ts';
import type { Request } from '../../core/spec/request.ts';

/** The tasks of the state machine that the control Lambda performs. */
export type StepName = 'Lock' | 'Commit' | 'Undo' | 'Clean' | 'Plan';

/** A task's answer: where the execution goes next, and what that state needs. */
export interface Step {
  readonly next: 'Lock' | 'Drain' | 'OnDeploy' | 'Commit' | 'Undo' | 'Clean' | 'Work' | 'Succeed' | 'Fail';
  /** How long to wait first. */
  readonly seconds: number;
  /** For the user, once the execution ends. */
  readonly message?: string;
  /** For `Drain`: the state that follows. For `Clean`: how the execution ends. */
  readonly afterwards?: Step['next'];
  /** The Lambda version that `OnDeploy` or `Work` invokes. */
  readonly lambda?: string;
  readonly cursor?: UndoCursor;
  readonly jobs?: readonly object[];
  readonly round?: number;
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

export interface StepEvent {
  readonly step: StepName;
  readonly execution: string;
  readonly stateMachine: string;
  /** The execution's data: its request, and what the states before this one left. */
  readonly data: {
    readonly request: Request;
    readonly step?: Step;
    readonly crash?: Crash;
    readonly worked?: readonly { readonly stalled: boolean }[] | Crash;
  };
}

export interface StepContext extends StepEvent {
  readonly host: Host;
  readonly state: StateTable;
}
