import type { Call } from '../calls/call.ts';
import { perform, type Invoked } from '../calls/operations.ts';
import type { Shift } from '../calls/shift.ts';
import type { Thrown } from '../calls/thrown.ts';
import { deferred, ignore, type Deferred } from '../deferred.ts';
import type { Item } from '../items/item.ts';
import { slotOf } from '../tables/address.ts';
import type { Known, Need, Trial, Wave } from './messages.ts';
import type { Pool } from './pool.ts';
import type { ScriptThread } from './script-thread.ts';
import { isWriteBack } from './trial.ts';

/** Small enough that the first wave's requests overlap with the later ones' work. */
const WAVE_CALLS = 200;
/** Each read that depends on another costs a round, and each round runs the script from its start. */
const MAX_ROUNDS = 16;
const STALL_MS = 500;

/** How a call ended, or that it needs a thread to itself. */
export type Tried = { readonly thrown?: Thrown } | 'blocks';

interface Attempt {
  readonly call: Call;
  readonly result: Deferred<Tried>;
  /** The slots that it has asked for, each with its slot in `Tables`. */
  readonly needs: Map<string, string>;
  fresh?: Known;
  rounds: number;
}

/** What the calls of one shift have shown. */
interface Lessons {
  readonly asked: Set<string>;
  /** Slots that several calls have asked for. They go with every wave. */
  readonly popular: Map<string, string>;
  /** Writes to the source that are on their way. `Tables` shows those to other tables by itself. */
  readonly unstored: Map<string, { readonly item: Item | undefined }>;
  stalled?: boolean;
}

const serialised = new WeakMap<Item, string>();

/**
 * Group commit for synchronous code. Calls are tried out on one thread, a wave at a time, and what the wave
 * lacked is fetched in batches for the next (see `TrialOperations`).
 */
export class Waves {
  private queue: Attempt[] = [];
  private flowing = false;
  private readonly lessons = new WeakMap<Shift, Lessons>();

  constructor(private readonly pool: Pool) {}

  try(call: Call): Promise<Tried> {
    const attempt: Attempt = { call, result: deferred(), needs: new Map(), rounds: 0 };
    this.enqueue(attempt);
    return attempt.result.promise;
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
      for (const { result } of this.queue.splice(0)) result.reject(error);
    }
    this.flowing = false;
  }

  private async runWave(thread: ScriptThread): Promise<void> {
    const { shift } = this.queue[0]!.call;
    const allowed = await shift.mayStart();
    const lessons: Lessons = this.lessons.get(shift) ?? {
      asked: new Set(),
      popular: new Map(),
      unstored: new Map(),
    };
    this.lessons.set(shift, lessons);
    const other = this.queue.findIndex(({ call }, index) => call.shift !== shift || index === WAVE_CALLS);
    const attempts = this.queue.splice(0, other < 0 ? Infinity : other);
    const trials =
      allowed && !lessons.stalled
        ? await thread.tryOut(JSON.stringify(waveOf(attempts, shift, lessons)), STALL_MS)
        : undefined;
    if (!trials) {
      // One of them spins, is slow or ran out of memory. Run singly, each has its own timeout and its own blame.
      lessons.stalled = true;
      for (const { result } of attempts) result.resolve('blocks');
      return;
    }
    trials.forEach((trial, index) => this.conclude(attempts[index]!, trial, lessons));
    this.queue.unshift(...attempts.slice(trials.length));
  }

  private conclude(attempt: Attempt, trial: Trial, lessons: Lessons): void {
    const { call, result } = attempt;
    if ('effects' in trial) {
      for (const effect of trial.effects) release(call, fromJson(effect), lessons);
      result.resolve(trial);
    } else if ('blocks' in trial || ++attempt.rounds > MAX_ROUNDS) result.resolve('blocks');
    else
      this.fetch(attempt, trial.needs, trial.slot, lessons).then(() => this.enqueue(attempt), result.reject);
  }

  private async fetch(
    attempt: Attempt,
    need: Need,
    slot: string,
    { asked, popular }: Lessons,
  ): Promise<void> {
    const { call } = attempt;
    const answer = perform(call.operations, need);
    if (need[0] === 'read' && need[3]) {
      attempt.fresh = { ...attempt.fresh, [slot]: ((await answer) as Item | undefined) ?? null };
      return;
    }
    const shared = need[0] === 'read' ? slot : call.shift.timerAddress(need[1], need[2]).slot;
    if (asked.has(slot) && popular.size < MAX_ROUNDS) popular.set(slot, shared);
    asked.add(slot);
    attempt.needs.set(slot, shared);
    await answer;
  }
}

function release(call: Call, effect: Invoked, { unstored }: Lessons): void {
  perform(call.operations, effect).catch(ignore);
  const source = call.shift.revision.spec.source.table;
  if (effect[0] !== 'write' || effect[1] !== source || isWriteBack(call.trigger, source, source, effect[2]))
    return;
  const [slot, entry] = [slotOf(source, effect[2]), { item: effect[3] }];
  unstored.set(slot, entry);
  void Promise.resolve(call.operations.effects.ended()).then(
    () => unstored.get(slot) === entry && unstored.delete(slot),
  );
}

function waveOf(attempts: Attempt[], { tables }: Shift, { popular, unstored }: Lessons): Wave {
  const slots = new Map(popular);
  for (const { needs } of attempts) for (const [slot, shared] of needs) slots.set(slot, shared);
  const known: Wave['known'] = [];
  for (const [slot, shared] of slots) {
    const entry = unstored.get(shared) ?? tables.peek(shared);
    if (entry) known.push([slot, entry.item ? jsonOf(entry.item) : 'null']);
  }
  return { calls: attempts.map(({ call, fresh }) => ({ trigger: call.trigger, fresh })), known };
}

function jsonOf(item: Item): string {
  const json = serialised.get(item) ?? JSON.stringify(item);
  serialised.set(item, json);
  return json;
}

/** JSON has turned a delete's undefined into null. */
function fromJson(effect: Invoked): Invoked {
  if (effect[0] === 'write') effect[3] ??= undefined;
  return effect;
}
