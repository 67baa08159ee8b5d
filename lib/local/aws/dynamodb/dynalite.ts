import type { Item } from '../../../core/items/item.ts';
import { AwsError, violation, type Json } from '../protocol.ts';
import { fixIndexKeyCollisions } from './dynalite-fixes.ts';
import { db, loadAction } from './dynalite-internals.ts';
import { observeStore, type AccessLog, type StoreHooks } from './observed-store.ts';
import type { StagedWrites } from './staged-writes.ts';

/** Runs a valid request, once. With `staged`, its writes go there and not to the store. */
export type PreparedRequest = (hooks: StoreHooks, log: AccessLog, staged?: StagedWrites) => Promise<Json>;

export const DYNALITE_ACTIONS: ReadonlySet<string> = new Set([
  'BatchGetItem',
  'BatchWriteItem',
  'CreateTable',
  'DeleteItem',
  'DeleteTable',
  'DescribeTable',
  'GetItem',
  'ListTables',
  'ListTagsOfResource',
  'PutItem',
  'Query',
  'Scan',
  'TagResource',
  'UntagResource',
  'UpdateItem',
  'UpdateTable',
]);

fixIndexKeyCollisions();

/** An in-memory dynalite that reports what its requests read and write. */
export class Dynalite {
  private readonly store = db.create({ createTableMs: 0, deleteTableMs: 0, updateTableMs: 0 });

  /** Throws if the request is invalid in itself, whatever the tables hold. */
  prepare(actionName: string, input: Json): PreparedRequest {
    const action = loadAction(actionName);
    const request = withAwsErrors(() => action.parse(input, this.store));
    const returnsOldItem = wantsItemOnFailure(input);

    return async (hooks, log, staged) => {
      const observed = observeStore(this.store, hooks, log, request._condition?.expression);
      const store = staged?.wrap(observed) ?? observed;
      try {
        return await new Promise((resolve, reject) => {
          action.run(store, request, (error, output) => (error ? reject(error) : resolve(output)));
        });
      } catch (error) {
        throw toAwsError(error, returnsOldItem ? log.items[0]?.before : undefined);
      }
    };
  }
}

function wantsItemOnFailure({ ReturnValuesOnConditionCheckFailure: wanted }: Json): boolean {
  if (wanted === 'ALL_OLD') return true;
  if ((wanted ?? 'NONE') === 'NONE') return false;
  throw violation('returnValuesOnConditionCheckFailure', 'satisfy enum value set: [ALL_OLD, NONE]');
}

function withAwsErrors<T>(job: () => T): T {
  try {
    return job();
  } catch (error) {
    throw toAwsError(error);
  }
}

/**
 * An error that is meant for the client carries the body of its response. Any other is a bug, and is kept.
 * A failed condition is answered with `oldItem`, if there is one.
 */
function toAwsError(error: unknown, oldItem?: Item): unknown {
  const { body } = error as { body?: { __type: string; message?: string; Message?: string } };
  if (!body) return error;
  const name = body.__type.replace(/.*#/, '');
  const details = oldItem && name === 'ConditionalCheckFailedException' ? { Item: oldItem } : {};
  return new AwsError(name, body.message ?? body.Message ?? '', 400, details);
}
