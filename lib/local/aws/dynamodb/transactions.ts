import type { Item, TableSchema } from '../../../core/items/item.ts';
import type { Chance } from '../faults.ts';
import { AwsError, type Caller, type Json } from '../protocol.ts';
import type { Timeline } from '../timeline.ts';
import { cancelled, CONFLICT, NONE, reasonFor, type ActionOutcome } from './cancellation.ts';
import { ClientTokens, inProgress } from './client-tokens.ts';
import type { Conflicts } from './conflicts.ts';
import type { Dynalite, PreparedRequest } from './dynalite.ts';
import { billedSize, sum } from './item-size.ts';
import { largerImage, type Meter } from './meter.ts';
import { AccessLog, type ItemAccess, type StoreHooks } from './observed-store.ts';
import type { ReadWriteLock } from './read-write-lock.ts';
import { StagedWrites } from './staged-writes.ts';
import {
  readActions,
  refuseEmptyKey,
  WRITE_KINDS,
  type ActionKind,
  type RequestedAction,
} from './transaction-request.ts';

const MAX_BYTES = 4 * 1024 * 1024;

export interface TransactionServices {
  readonly dynalite: Dynalite;
  readonly lock: ReadWriteLock;
  readonly conflicts: Conflicts;
  readonly meter: Meter;
  readonly timeline: Timeline;
  readonly chance: Chance;
  readonly schemaOf: (table: string) => TableSchema | undefined;
}

interface PreparedAction extends RequestedAction {
  readonly run: PreparedRequest;
}

/** An action that has run, but whose writes are not stored yet. */
interface StagedAction extends RequestedAction {
  readonly writes: StagedWrites;
  /** Missing if the action failed before it read its item. */
  readonly access?: ItemAccess;
  readonly output?: Json;
  readonly error?: unknown;
}

/**
 * TransactWriteItems and TransactGetItems, which dynalite lacks. A transaction waits until no other request is
 * running, and keeps them all out. It runs each action as a plain request whose writes are held back, and stores
 * those writes only if every action has succeeded. No two actions share an item, so none needs another's writes.
 */
export class LocalTransactions {
  /** A token keeps the sizes of its transaction's items, because a repeat is charged for reading them. */
  private readonly tokens: ClientTokens<readonly number[]>;

  constructor(private readonly services: TransactionServices) {
    this.tokens = new ClientTokens(services.timeline);
  }

  async get(input: Json, hooks: StoreHooks, caller?: Caller): Promise<Json> {
    const actions = this.prepare(input, ['Get']);
    const staged = await this.services.lock.exclusive(() => stageAll(actions, hooks));
    if (caller) this.services.meter.chargeTransactionReads(billedSizes(staged));
    this.cancelIfFailed(staged, caller);
    return { Responses: staged.map(({ output }) => ({ Item: output?.['Item'] })) };
  }

  async write(input: Json, hooks: StoreHooks, caller?: Caller): Promise<Json> {
    const { lock, conflicts, chance, meter } = this.services;
    const actions = this.prepare(input, WRITE_KINDS);
    const requests = actions.map((action) => action.input);
    const commit = (): Promise<number[]> => lock.exclusive(() => this.commit(actions, hooks, caller));
    const repeat = (sizes: readonly number[]): void => {
      if (!caller) return;
      // On AWS, a client that has given up on an answer can be back before the transaction has ended.
      if (chance.strikes('transactionConflict')) throw inProgress();
      meter.chargeTransactionReads(sizes);
    };
    await this.tokens.once(input, () => conflicts.hold(requests, commit), repeat);
    return {};
  }

  private prepare(input: Json, kinds: readonly ActionKind[]): PreparedAction[] {
    const { dynalite, schemaOf } = this.services;
    const actions = readActions(input, kinds);
    for (const action of actions) refuseEmptyKey(action.input, schemaOf(action.input['TableName'] as string));
    return actions.map((action) => ({ ...action, run: dynalite.prepare(action.runsAs, action.input) }));
  }

  /** Returns the sizes by which the actions are charged. */
  private async commit(actions: PreparedAction[], hooks: StoreHooks, caller?: Caller): Promise<number[]> {
    const { chance, meter } = this.services;
    const staged = await stageAll(actions, hooks);
    const sizes = billedSizes(staged);
    if (caller) meter.chargeTransactionWrites(sizes);
    this.cancelIfFailed(staged, caller);

    const writing = staged.filter(({ kind }) => kind !== 'ConditionCheck');
    // AWS promises no order among the stream records of one transaction.
    await Promise.all(chance.shuffle(writing).map(({ writes }) => writes.commit()));
    if (caller) meter.chargeIndexes(writing.flatMap(({ access }) => access ?? []));
    return sizes;
  }

  private cancelIfFailed(staged: readonly StagedAction[], caller: Caller | undefined): void {
    const { chance } = this.services;
    const reasons = staged.map(({ error }): ActionOutcome => (error ? reasonFor(error) : NONE));
    // A conflict takes the place of that action's own reason, so it can hide a condition that would have failed.
    if (caller && chance.strikes('transactionConflict')) reasons[chance.below(reasons.length)] = CONFLICT;
    if (reasons.some((reason) => reason !== NONE)) throw cancelled(reasons);
  }
}

/** Runs every action with its writes held back, and checks the limits that depend on the items. */
async function stageAll(actions: readonly PreparedAction[], hooks: StoreHooks): Promise<StagedAction[]> {
  const staged = await Promise.all(actions.map((action) => stage(action, hooks)));
  const items = staged.flatMap(({ access }) => (access ? [`${access.table} ${access.key}`] : []));
  if (new Set(items).size < items.length)
    throw new AwsError(
      'ValidationException',
      'Transaction request cannot include multiple operations on one item',
    );
  if (sum(staged, sizeOf) > MAX_BYTES)
    throw new AwsError('ValidationException', 'Transaction request cannot be larger than 4 MB');
  return staged;
}

async function stage(action: PreparedAction, hooks: StoreHooks): Promise<StagedAction> {
  const log = new AccessLog();
  const writes = new StagedWrites();
  const outcome = await action.run(hooks, log, writes).then(
    (output) => ({ output }),
    (error: unknown) => ({ error }),
  );
  return { ...action, ...outcome, writes, access: log.items[0] };
}

function billedSizes(staged: readonly StagedAction[]): number[] {
  return staged.flatMap(({ access, writes }) => (access ? [largerImage(access, writes.item)] : []));
}

/** AWS limits "the aggregate size of the items". This takes the larger of what is sent and what is stored or read. */
function sizeOf({ kind, input, writes, access }: StagedAction): number {
  const parts = [input['Item'], input['Key'], input['ExpressionAttributeValues']] as (Item | undefined)[];
  const item = kind === 'Get' ? access?.before : writes.item;
  return Math.max(sum(parts, billedSize), billedSize(item));
}
