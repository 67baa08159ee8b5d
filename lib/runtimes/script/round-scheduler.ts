import type { Call } from '../../engine/calls/call.ts';
import { perform, type Invoked } from '../../engine/calls/operations.ts';
import type { Shift } from '../../engine/calls/invocation-scope.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import { Held } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { slotOf } from '../../io/tables/address.ts';
import type { Known, Need, Trial, Wave } from './messages.ts';
import { pack } from './packed.ts';
import type { Pool } from './pool.ts';
import type { ScriptThread } from './script-thread.ts';
import { isWriteBack } from './speculative-operations.ts';

/** A wave may end early, and the items for the calls that it did not reach must then be sent again. */
const WAVE_CHARACTERS = 2_000_000;
/** Each read that depends on another costs a round, and each round runs the script from its start. */
const MAX_ROUNDS = 16;
const STALL_MS = 500;

interface Attempt {
  readonly call: Call;
  readonly ticket: number;
  /** The slots that it has asked for, each with its slot in `Tables`. */
  needs: (readonly [slot: string, shared: string])[];
  fresh: Known | undefined;
  /** Where its trigger is kept already. */
  sentTo: Stay | undefined;
  rounds: number;
}

/** A run of waves of one shift on one thread. */
interface Stay {
  readonly thread: ScriptThread;
  readonly lessons: Lessons;
}

/** What the calls of one shift have shown. */
class Lessons {
  readonly asked = new Set<string>();
  /** Slots that several calls have asked for. They go with every wave. */
  readonly popular = new Map<string, string>();
  /** Writes to the source that are on their way. `Tables` shows those to other tables by itself. */
  readonly unstored = new Map<string, Held>();
  stalled = false;
}

/**
 * Group commit for synchronous code. Calls are tried out on one thread, a wave at a time, and what the wave
 * lacked is fetched in batches for the next (see `TrialOperations`).
 */
export class Waves {
  private readonly queue: Attempt[] = [];
  private readonly lessons = new WeakMap<Shift, Lessons>();
  private stay?: Stay;
  private tickets = 0;
  private flowing = false;

  /** `onBlocked` takes over a call that needs a thread to itself. */
  constructor(
    private readonly pool: Pool,
    private readonly usesPrevious: boolean,
    private readonly onBlocked: (call: Call) => void,
  ) {}

  try(call: Call): void {
    call.enterQueue();
    this.enqueue({ call, ticket: this.tickets++, needs: [], fresh: undefined, sentTo: undefined, rounds: 0 });
  }

  private enqueue(attempt: Attempt): void {
    this.queue.push(attempt);
    if (this.flowing) return;
    this.flowing = true;
    setImmediate(() => void this.flow());
  }

  /** One wave at a time, so that each starts from all the writes of the last. */
  private async flow(): Promise<void> {
    try {
      while (this.queue.length > 0) await this.pool.lend((thread) => this.runWave(thread), true);
    } catch (error) {
      for (const { call } of this.queue.splice(0)) call.stop({ kind: 'interrupted', error });
    }
    this.flowing = false;
  }

  private async runWave(thread: ScriptThread): Promise<void> {
    const { shift } = this.queue[0]!.call;
    const allowed = await shift.mayStart();
    const lessons = this.lessons.get(shift) ?? new Lessons();
    this.lessons.set(shift, lessons);
    const other = this.queue.findIndex(({ call }) => call.shift !== shift);
    const attempts = this.queue.splice(0, other < 0 ? Infinity : other);
    let tried = 0;
    const conclude = (trial: Trial): void => this.conclude(attempts[tried++]!, trial, lessons);
    const orderly =
      allowed &&
      !lessons.stalled &&
      (await thread.tryOut(this.waveOf(attempts, thread, lessons), STALL_MS, conclude));
    if (orderly) return void this.queue.unshift(...attempts.slice(tried));
    // One of them spins, is slow or ran out of memory. Run singly, each has its own timeout and its own blame.
    lessons.stalled = true;
    for (const { call } of attempts.slice(tried)) this.block(call);
  }

  /** The wave for as many of the first attempts as fit. */
  private waveOf(attempts: Attempt[], thread: ScriptThread, lessons: Lessons): Wave {
    const forget = this.stay?.thread !== thread || this.stay.lessons !== lessons;
    if (forget) this.stay = { thread, lessons };
    const { tables } = attempts[0]!.call.shift;
    const tickets: number[] = [];
    const newcomers: Trigger[] = [];
    const [fresh, known]: [Wave['fresh'], Wave['known']] = [new Map(), new Map()];
    const send = ([slot, shared]: readonly [string, string]): number => {
      const held = known.has(slot) ? undefined : (lessons.unstored.get(shared) ?? tables.peek(shared));
      if (held) known.set(slot, held.json);
      return held?.json?.length ?? 0;
    };
    for (const popular of lessons.popular) send(popular);
    let size = 0;
    for (const attempt of attempts) {
      tickets.push(attempt.ticket);
      if (attempt.sentTo !== this.stay) newcomers.push(attempt.call.trigger);
      if (attempt.fresh) fresh.set(attempt.ticket, attempt.fresh);
      attempt.sentTo = this.stay;
      for (const need of attempt.needs) size += send(need);
      if (size > WAVE_CHARACTERS) break;
    }
    return { forget, tickets, newcomers: pack(newcomers, this.usesPrevious), fresh, known };
  }

  private conclude(attempt: Attempt, trial: Trial, lessons: Lessons): void {
    const { call } = attempt;
    if (Array.isArray(trial)) finish(call, trial, undefined, lessons);
    else if ('effects' in trial) finish(call, trial.effects, trial.thrown, lessons);
    else if ('blocks' in trial || ++attempt.rounds > MAX_ROUNDS) this.block(call);
    // If the read fails, the blocking run makes it again and lets the script see the error.
    else
      fetch(attempt, trial.needs, trial.slot, lessons).then(
        () => this.enqueue(attempt),
        () => this.block(call),
      );
  }

  private block(call: Call): void {
    call.leaveQueue();
    this.onBlocked(call);
  }
}

function fetch(attempt: Attempt, need: Need, slot: string, { asked, popular }: Lessons): Promise<unknown> {
  const { call } = attempt;
  const answer = perform(call.operations, need);
  if (need[0] === 'read' && need[3])
    return answer.then(
      (item) => (attempt.fresh = { ...attempt.fresh, [slot]: (item as Item | undefined) ?? null }),
    );
  const shared = need[0] === 'read' ? slot : call.shift.timerAddress(need[1]).slot;
  if (asked.has(slot) && popular.size < MAX_ROUNDS) popular.set(slot, shared);
  asked.add(slot);
  attempt.needs = [...attempt.needs, [slot, shared]];
  return answer;
}

function finish(call: Call, effects: Invoked[], thrown: Thrown | undefined, lessons: Lessons): void {
  for (const effect of effects) release(call, effect, lessons);
  call.leaveQueue();
  call.finish(thrown);
}

function release(call: Call, effect: Invoked, { unstored }: Lessons): void {
  // A plain write never rejects: its failure ends the call.
  void perform(call.operations, effect);
  const source = call.shift.revision.spec.source.table;
  if (effect[0] !== 'write' || effect[1] !== source || isWriteBack(call.trigger, source, source, effect[2]))
    return;
  const [slot, held] = [slotOf(source, effect[2]), new Held(effect[3])];
  unstored.set(slot, held);
  void call.operations.effectsEnded().then(() => unstored.get(slot) === held && unstored.delete(slot));
}
