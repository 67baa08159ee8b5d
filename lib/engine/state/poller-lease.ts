import { randomUUID } from 'node:crypto';
import { SECOND, type Clock } from '../../core/clock.ts';
import type { Item } from '../../core/items/item.ts';
import type { Wiring } from '../../core/spec/request.ts';
import { number, numberIn } from './rows.ts';
import type { StateTable } from './state-table.ts';

/*
 * One timer Lambda at a time keeps the watch: the newest. Its row holds
 *   owner     that invocation
 *   look      when it has promised to be awake next
 *   touched   when someone last wrote a timer that is too near for a schedule
 * A writer touches the row and reads the promise in one request; the watcher promises and reads the touch in
 * one request. Whichever comes second sees the other, so no timer falls between them.
 */
const KEY = { pk: 'watch' };

/** A promise to look this much after a timer is due is good enough. */
const TOLERANCE_MS = 400;
/** A promise overdue by this much is a dead Lambda's. */
const BROKEN_MS = 2 * SECOND;

/** The timer Lambda's event. Empty, it asks for a watcher. */
export interface Wake {
  /** Asks instead for help with one shard's backlog. */
  readonly help?: { readonly shard: number; readonly until: number };
  /** Passed on by a Lambda that carries other code. It is not passed on twice. */
  readonly forwarded?: boolean;
}

/**
 * Tells the watcher of a timer that is written and due at `due`, and wakes one if none will be up in time.
 * Without `due` it always wakes one: a watcher that has just found the gate shut will not keep its promise.
 */
export async function announce(state: StateTable, clock: Clock, wiring: Wiring, due?: number): Promise<void> {
  const lease = await state.update(KEY, {
    expression: 'SET #touched = :now',
    values: { ':now': number(clock.now()) },
  });
  const look = numberIn(lease, 'look');
  const now = clock.now();
  const covered =
    look !== undefined &&
    due !== undefined &&
    look > now - BROKEN_MS &&
    look <= Math.max(due, now) + TOLERANCE_MS;
  if (!covered) await wake(state, wiring, {});
}

export function wake({ requests }: StateTable, wiring: Wiring, event: Wake): Promise<void> {
  return requests.retry('Waking the timer Lambda', () => requests.aws.invoke(wiring.versions.timer, event));
}

/** One invocation's hold on the watch. */
export class PollerLease {
  private readonly me = { S: randomUUID() };
  /** As of the last request. */
  touched = 0;
  held = false;

  constructor(private readonly state: StateTable) {}

  async take(now: number): Promise<void> {
    this.note(
      await this.state.update(KEY, {
        expression: 'SET #owner = :me, #look = :look',
        values: { ':me': this.me, ':look': number(now) },
      }),
    );
  }

  /** Undefined withdraws the promise. */
  async promise(look: number | undefined): Promise<void> {
    const values: Item = look === undefined ? { ':me': this.me } : { ':me': this.me, ':look': number(look) };
    const expression = look === undefined ? 'REMOVE #look' : 'SET #look = :look';
    this.note(await this.state.update(KEY, { expression, condition: '#owner = :me', values }));
  }

  private note(lease: Item | undefined): void {
    this.held = lease !== undefined;
    this.touched = numberIn(lease, 'touched') ?? this.touched;
  }
}
