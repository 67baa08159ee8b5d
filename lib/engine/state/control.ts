import { randomUUID } from 'node:crypto';
import { UserError } from '../../core/errors.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import type { Wiring } from '../../core/spec/request.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { jsonIn, number, numberIn, rowKey, STATE_FORMAT } from './rows.ts';
import type { StateTable } from './state-table.ts';

export type State = 'undeployed' | 'deployed' | 'paused';

/** The control row, which is the one place that says what may run. It is stored as one JSON attribute. */
export interface Control {
  /** Where the last finished operation left the function. */
  readonly state: State;
  /**
   * Grows whenever running work must stop. A permit is renewed only within its epoch, so a worker that slept
   * while the gate shut and opened again cannot carry on as if nothing had happened.
   */
  readonly epoch: number;
  /** The ARN of the function's state machine. Every operation records it. */
  readonly stateMachine?: string;
  readonly revision?: Revision;
  readonly wiring?: Wiring;
  /** Stream records older than this came before the deploy, and are dropped. */
  readonly cutoff?: number;
  readonly pausedAt?: number;
  /** The error that kept a stack rollback from running the function again. */
  readonly pausedByRollback?: string;
  /** The operation under way. It is also the lock: no other operation begins while it is set. */
  readonly operation?: Operation;

  // The three kinds of catch-up work. While any of them is set, the catch-up Lambda has the items to itself
  // and the stream waits. `since` is when the work was asked for, and is part of the keys of its rows.
  readonly backfill?: { readonly since: number; readonly segments: number };
  readonly replay?: { readonly since: number };
  readonly parking?: { readonly since: number };
  /** The execution that hands out catch-up work. Only jobs of its current round pass the gate. */
  readonly catchUp?: { readonly execution: string; readonly round: string; readonly epoch: number };
  /** A backfill or replay has run lately, so stream batches must read the watermark. */
  readonly watermarked?: boolean;
}

/** A control row under which handlers may run. */
export type OpenControl = Control & Required<Pick<Control, 'revision' | 'wiring'>>;

export interface Revision {
  /** A digest of the spec. */
  readonly id: string;
  readonly spec: FunctionSpec;
  /** The source and the bound tables, by name. */
  readonly tables: Readonly<Record<string, TableSchema>>;
  /** When DynamoDB was asked for those schemas. */
  readonly describedAt: number;
}

/** A revision describes its source and every table that it binds. */
export function schemaOf({ tables }: Revision, table: string): TableSchema {
  return tables[table]!;
}

export function sourceSchema(revision: Revision): TableSchema {
  return schemaOf(revision, revision.spec.source.table);
}

/** A deploy, pause, resume or undeploy that has begun and not yet ended. */
export interface Operation {
  /** The execution of the state machine that began it. */
  readonly id: string;
  /** The execution that holds the lock. It differs from `id` once another execution has taken over. */
  readonly holder: string;
  readonly startedAt: number;
  readonly goal: State;
  /** The gate is shut during `closed` and `undoing`. By `cleaning`, the operation has committed or been undone. */
  readonly phase: 'closed' | 'undoing' | 'cleaning';
  /** Set exactly when the goal is `deployed`. */
  readonly candidate?: Candidate;
  /** The stack is rolling back, so a failed OnDeploy pauses the function and does not fail the request. */
  readonly rollback?: boolean;
  /** A random id, written by the one invocation that may run OnDeploy. */
  readonly claim?: string;
  /** Until this time, a Lambda of this operation may still be writing, so undo must wait. */
  readonly quietAt?: number;
  /** Set once OnDeploy has ended, or the operation has been stopped. Without an error it is a success. */
  readonly outcome?: { readonly error?: string };
  /** How often the current slice of the undo log has been tried. */
  readonly undoAttempts?: number;
}

/** The revision that an operation commits if its OnDeploy succeeds. */
export interface Candidate {
  readonly revision: Revision;
  readonly wiring: Wiring;
  /** The size of the source table, which decides how many segments a backfill has. */
  readonly sourceBytes: number;
}

/** Whether the gate is open: the function is deployed, and no operation has shut it. */
export function isOpen(control: Control): control is OpenControl {
  const { state, operation } = control;
  return state === 'deployed' && (!operation || operation.phase === 'cleaning');
}

export function isCatchingUp({ backfill, replay, parking }: Control): boolean {
  return (backfill ?? replay ?? parking) !== undefined;
}

export const CONTROL_KEY = { pk: 'control' };

export async function readControl(state: StateTable): Promise<Control> {
  return parse(await readRow(state));
}

/**
 * Reads the row, applies `change`, and writes the result unless another writer came between. In that case it
 * starts again, so `change` may run several times. If `change` returns undefined, nothing is written.
 * Returns the row as it then stands.
 */
export async function changeControl(
  state: StateTable,
  change: (control: Control) => Control | undefined | Promise<Control | undefined>,
): Promise<Control> {
  for (let attempt = 0; ; attempt++) {
    const item = await readRow(state);
    const current = parse(item);
    const next = await change(current);
    if (!next) return current;
    // Each write leaves a random id in the attribute `write`, by which the next writer detects it.
    const written = await state.update(CONTROL_KEY, {
      expression: 'SET #control = :control, #write = :write',
      // The last clause lets a retry of this same request succeed, in case its first answer was lost.
      condition: 'attribute_not_exists(#write) OR #write = :read OR #write = :write',
      values: {
        ':control': { S: JSON.stringify(toStored(next)) },
        ':write': { S: randomUUID() },
        ':read': item?.['write'] ?? number(0),
      },
    });
    if (written) return next;
    await state.requests.backOff(attempt, 'The control row keeps changing.');
  }
}

async function readRow({ requests, schema }: StateTable): Promise<Item | undefined> {
  const input = { TableName: schema.name, Key: rowKey(CONTROL_KEY), ConsistentRead: true };
  const output = await requests.dynamo('GetItem', input);
  return output.Item;
}

function parse(item: Item | undefined): Control {
  const format = numberIn(item, 'v') ?? STATE_FORMAT;
  if (format > STATE_FORMAT)
    throw new UserError(`The state table is in format ${format}, from a newer tablewake. Upgrade this one.`);
  const stored = jsonIn<StoredControl>(item, 'control');
  return stored ? fromStored(stored) : { state: 'undeployed', epoch: 0 };
}

/** The JSON in the row. Version 1 of the format calls an epoch an `opening`. */
export type StoredControl = WithOpening<Omit<Control, 'catchUp'>> & {
  readonly catchUp?: WithOpening<NonNullable<Control['catchUp']>>;
};
type WithOpening<T> = Omit<T, 'epoch'> & { readonly opening: number };

function toStored({ epoch, catchUp, ...rest }: Control): StoredControl {
  if (!catchUp) return { ...rest, opening: epoch };
  const { execution, round } = catchUp;
  return { ...rest, opening: epoch, catchUp: { execution, round, opening: catchUp.epoch } };
}

function fromStored({ opening, catchUp, ...rest }: StoredControl): Control {
  if (!catchUp) return { ...rest, epoch: opening };
  const { execution, round } = catchUp;
  return { ...rest, epoch: opening, catchUp: { execution, round, epoch: catchUp.opening } };
}
