import { randomUUID } from 'node:crypto';
import { SECOND, type Clock } from '../../core/clock.ts';
import type { Item } from '../../core/items/item.ts';
import type { Wiring } from '../../core/spec/request.ts';
import { number, numberIn } from './rows.ts';
import type { StateTable, Update } from './state-table.ts';

/*
 * One invocation of the timer Lambda at a time is the timer poller: the one that took this lease last.
 *
 * A timer that is due within a minute or two is too near for a schedule, so its writer must make sure that a
 * poller will be awake for it. Invoking the Lambda for each such timer would be costly. Instead, writers and
 * the poller meet in the lease's row, which has three attributes:
 *
 *   owner     the poller's random id
 *   look      when the poller will next be awake (`awakeAt` in the code)
 *   touched   when a near timer was last written (`notifiedAt` in the code)
 *
 * A writer sets `touched` and reads `look` in one request. The poller sets `look` and reads `touched` in one
 * request. Whichever comes second sees what the other wrote. So either the poller learns of the timer before
 * it sleeps, or the writer learns how long the poller will sleep, and invokes a new one if that is too long.
 */
const KEY = { pk: 'watch' };

/** A poller that wakes this long after a timer is due is still soon enough. */
const TOLERANCE_MS = 400;
/** A poller that should have been awake this long ago, and has not renewed its lease, is taken for dead. */
const OVERDUE_MS = 2 * SECOND;

/** One invocation's side of the poller lease. */
export class PollerLease {
  /** False once a request has shown that a newer poller has the lease. */
  held = false;
  /** When a near timer was last written, as of the latest request. */
  notifiedAt = 0;
  private readonly owner = { S: randomUUID() };

  constructor(private readonly state: StateTable) {}

  /** Always succeeds. An earlier poller finds out at its next renewal, and ends. */
  acquire(now: number): Promise<void> {
    return this.update({
      expression: 'SET #owner = :me, #look = :look',
      values: { ':me': this.owner, ':look': number(now) },
    });
  }

  /** Tells writers that this poller will be awake at `awakeAt`. */
  renew(awakeAt: number): Promise<void> {
    return this.updateIfOwner('SET #look = :look', { ':look': number(awakeAt) });
  }

  /** Tells writers not to count on this poller. It stays the owner, so it can still renew the lease. */
  suspend(): Promise<void> {
    return this.updateIfOwner('REMOVE #look');
  }

  private updateIfOwner(expression: string, values?: Item): Promise<void> {
    return this.update({ expression, condition: '#owner = :me', values: { ':me': this.owner, ...values } });
  }

  private async update(update: Update): Promise<void> {
    const row = await this.state.update(KEY, update);
    this.held = row !== undefined;
    this.notifiedAt = numberIn(row, 'touched') ?? this.notifiedAt;
  }
}

/**
 * The writer's side. It tells the poller of a stored timer that is due at `due`, and starts a new poller if
 * none will be awake in time.
 *
 * Without `due` it always starts one. An operation needs that when it opens the gate, because a poller that has
 * just found the gate shut is about to end, whatever its lease says.
 */
export async function notifyPoller(
  state: StateTable,
  clock: Clock,
  wiring: Wiring,
  due?: number,
): Promise<void> {
  const row = await state.update(KEY, {
    expression: 'SET #touched = :now',
    values: { ':now': number(clock.now()) },
  });
  if (due !== undefined && isAwakeInTime(numberIn(row, 'look'), due, clock.now())) return;
  await invokeTimerLambda(state, wiring, {});
}

function isAwakeInTime(awakeAt: number | undefined, due: number, now: number): boolean {
  if (awakeAt === undefined) return false;
  const isAlive = awakeAt > now - OVERDUE_MS;
  return isAlive && awakeAt <= Math.max(due, now) + TOLERANCE_MS;
}

/** The timer Lambda's event. An empty one makes the invocation the poller. */
export interface WakeupEvent {
  /** Makes the invocation a helper instead. */
  readonly help?: HelpRequest;
  /** The event was passed on by a Lambda that carries other code. It is not passed on twice. */
  readonly forwarded?: boolean;
}

/** Asks a helper to fire one shard's timers until the given time. */
export interface HelpRequest {
  readonly shard: number;
  readonly until: number;
}

export function invokeTimerLambda(
  { requests }: StateTable,
  wiring: Wiring,
  event: WakeupEvent,
): Promise<void> {
  return requests.retry('Waking the timer Lambda', () => requests.aws.invoke(wiring.versions.timer, event));
}
