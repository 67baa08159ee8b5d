import type { DirectOperations } from '../direct-operations.ts';
import type { Pending } from '../pending.ts';
import type { Run } from '../run.ts';
import type { ExactBatch } from './exact-batch.ts';
import type { ItemOrder } from './item-order.ts';
import type { Journal } from './journal.ts';
import type { Stretch } from './stretch.ts';

/** What a run of an exact call takes over from its delivery. */
export interface RunInput {
  readonly journal: Journal;
  /** Set if the item's next call may start before this one is stored. */
  readonly order?: ItemOrder;
  /** The last stretch of the item's previous call, if that is not stored yet. */
  readonly after?: Stretch;
}

/** What one run of an exact call works with. */
export interface CallParts extends RunInput {
  readonly batch: ExactBatch;
  readonly run: Run;
  readonly pending: Pending;
  readonly direct: DirectOperations;
}
