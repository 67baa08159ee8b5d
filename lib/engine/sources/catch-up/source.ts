import type { InvocationScope } from '../../calls/invocation-scope.ts';
import type { Control } from '../../state/control.ts';
import type { Job } from './jobs.ts';

/**
 * A source of catch-up work. It delivers the next page of a job, and saves a checkpoint.
 *
 * A new source needs a file like backfill.ts, a kind in jobs.ts and a line in catch-up-lambda.ts. It also needs
 * a flag in the control row, which `isCatchingUp` reads and lifecycle/plan-catch-up.ts turns into jobs.
 */
export type CatchUpSource = (scope: InvocationScope, job: Job, control: Control) => Promise<PageResult>;

/** `stalled` means that work is left, and that none of it could be delivered. */
export type PageResult = 'more' | 'done' | 'stalled';
