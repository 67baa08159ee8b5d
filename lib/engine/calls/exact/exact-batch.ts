import type { InvocationScope } from '../invocation-scope.ts';
import { Committer } from './committer.ts';
import type { Ledger } from './ledger.ts';
import { RerunLimit } from './rerun-limit.ts';
import { Turns } from './turns.ts';
import { Workspace } from './workspace.ts';

/*
 * The calls of a stateful function end as if each had run once, one at a time. Each goes through three stages:
 *
 *   run       It reads from the workspace, and its writes gather in a stretch.         exact-operations.ts
 *   validate  The items that it read and wrote must be as it found them. If they       workspace.ts
 *             are, its writes enter the workspace. If not, it runs again.
 *   commit    Many stretches go in one transaction, on condition that DynamoDB holds   committer.ts
 *             what they read, and with the ledger's record of their calls.
 *
 * A call that has committed early and must run again gets the same answers from its journal (journal.ts).
 */

/** What the calls of one batch of a stateful function share. */
export class ExactBatch {
  readonly workspace: Workspace;
  readonly turns: Turns;
  readonly reruns = new RerunLimit();
  readonly committer: Committer;
  /** The moment at which a call last got an HTTP answer. The server may have changed items just before. */
  lastHttpAnswer?: number;

  constructor(
    readonly scope: InvocationScope,
    readonly ledger: Ledger,
  ) {
    this.workspace = new Workspace(scope.tables);
    this.turns = new Turns(() => scope.nextTurn());
    this.committer = new Committer(scope, this.workspace, ledger, this.reruns);
  }

  get runsScript(): boolean {
    return this.scope.handlers.runtime === 'script';
  }

  /** Whether a call may write an item of this table after reading it. Other reads need no validation. */
  isStatefulTable(table: string): boolean {
    return this.scope.revision.spec.traits.statefulTables.includes(table);
  }
}
