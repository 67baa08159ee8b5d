import type { FunctionSpec } from './spec.ts';

/**
 * The input of one execution of the state machine. The engine itself asks for `reconcile`, which finishes an
 * operation that was stopped, and for `catchUp`, which runs a backfill, a replay or the parked batches.
 */
export type Request = Apply | { readonly kind: Command | 'reconcile' | 'catchUp' };

/** What an operator can ask of a function. */
export type Command = 'deploy' | 'pause' | 'resume' | 'undeploy' | 'replay';

/** Makes `spec` the function's revision: CloudFormation's Create and Update, or a save in local mode. */
export interface Apply {
  readonly kind: 'apply';
  readonly spec: FunctionSpec;
  readonly wiring: Wiring;
  /** The stack is rolling back, so the request must end in success whatever OnDeploy does. */
  readonly rollback?: boolean;
  /** Why an earlier execution of this rollback failed. The revision is then stored paused, and OnDeploy does not run. */
  readonly failed?: string;
  /** The resource is new, so the function is deployed even if its state table remembers an undeploy. */
  readonly create?: boolean;
}

/** The AWS resources that run a revision. They can change while the revision stays the same. */
export interface Wiring {
  /** ARNs of Lambda versions. The engine cannot use the aliases, which move only after OnDeploy has succeeded. */
  readonly versions: { readonly onDeploy: string; readonly timer: string; readonly catchUp: string };
  /** Where one-time schedules go. Their target is the timer Lambda's alias. */
  readonly schedules: { readonly group: string; readonly roleArn: string; readonly targetArn: string };
}

/** The output of an execution that succeeded. One that failed has its message as the cause. */
export interface ExecutionResult {
  readonly message: string;
}

/** The event of the recurring schedule, which goes to the control Lambda. */
export interface SweepEvent {
  readonly step: 'Sweep';
}
