import { randomUUID } from 'node:crypto';
import { UserError } from '../../core/errors.ts';
import type { Item, TableSchema } from '../../core/items/item.ts';
import type { Wiring } from '../../core/spec/request.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import { jsonIn, number, numberIn, rowKey, STATE_FORMAT } from './rows.ts';
import type { StateTable } from './state-table.ts';

export type State = 'undeployed' | 'deployed' | 'paused';

/** The control row: the one place that says what may run. */
export interface Control {
  /** Where the last finished operation left the function. */
  readonly state: State;
  /** Grows whenever work must stop, so a permit cannot outlive a closing that it never saw. */
  readonly epoch: number;
  readonly stateMachine?: string;
  readonly revision?: Revision;
  readonly wiring?: Wiring;
  /** Stream records older than this came before the deploy. */
  readonly cutoff?: number;
  readonly pausedAt?: number;
  /** The error that kept a stack rollback from running the function again. */
  readonly pausedByRollback?: string;
  /** The lock. */
  readonly operation?: Operation;

  /** While any of these three is set, catch-up workers have the items to themselves and the stream waits. */
  readonly backfill?: { readonly since: number; readonly segments: number };
  readonly replay?: { readonly since: number };
  readonly parking?: { readonly since: number };
  /** The execution that catches up. Only workers of its current round may work. */
  readonly catchUp?: { readonly execution: string; readonly round: string; readonly epoch: number };
  /** Some handler has been given an item's current state, so batches must heed the watermark. */
  readonly watermarked?: boolean;
}

export interface Revision {
  /** A digest of the spec. */
  readonly id: string;
  readonly spec: FunctionSpec;
  /** The source and the bound tables, by name. */
  readonly tables: Readonly<Record<string, TableSchema>>;
  readonly describedAt: number;
}

export interface Operation {
  /** The execution that began it. */
  readonly id: string;
  /** The execution that is seeing it through: another one, if the first was stopped. */
  readonly holder: string;
  readonly startedAt: number;
  readonly goal: State;
  /** The gate is shut while `closed` and `undoing`. By `cleaning`, the outcome is committed. */
  readonly phase: 'closed' | 'undoing' | 'cleaning';
  /** What must pass OnDeploy for the goal `deployed`. */
  readonly candidate?: { readonly revision: Revision; readonly wiring: Wiring; readonly sourceBytes: number };
  readonly rollback?: boolean;
  /** Set by the one invocation that may run OnDeploy. */
  readonly claim?: string;
  /** Until then, a Lambda of this operation may still be writing. */
  readonly quietAt?: number;
  readonly outcome?: { readonly error?: string };
  readonly undoAttempts?: number;
}

const KEY = { pk: 'control' };

export async function readControl(state: StateTable): Promise<Control> {
  return parse(await readRow(state));
}

/** Applies `change` to the latest row, again if another writer came between. Undefined changes nothing. */
export async function changeControl(
  state: StateTable,
  change: (control: Control) => Control | undefined | Promise<Control | undefined>,
): Promise<Control> {
  for (let round = 0; ; round++) {
    const item = await readRow(state);
    const current = parse(item);
    const next = await change(current);
    if (!next) return current;
    const written = await state.update(KEY, {
      expression: 'SET #control = :control, #write = :write',
      // The last clause makes a retry of this very request succeed, should the first answer be lost.
      condition: 'attribute_not_exists(#write) OR #write = :read OR #write = :write',
      values: {
        ':control': { S: JSON.stringify(toStored(next)) },
        ':write': { S: randomUUID() },
        ':read': item?.['write'] ?? number(0),
      },
    });
    if (written) return next;
    await state.requests.backOff(round, 'The control row keeps changing.');
  }
}

async function readRow({ requests, schema }: StateTable): Promise<Item | undefined> {
  return (
    await requests.dynamo('GetItem', { TableName: schema.name, Key: rowKey(KEY), ConsistentRead: true })
  ).Item;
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

/** A control row under which handlers may run. */
export type OpenControl = Control & Required<Pick<Control, 'revision' | 'wiring'>>;

export function isOpen(control: Control): control is OpenControl {
  return control.state === 'deployed' && (control.operation?.phase ?? 'cleaning') === 'cleaning';
}

export function isCatchingUp({ backfill, replay, parking }: Control): boolean {
  return (backfill ?? replay ?? parking) !== undefined;
}
