import type { Call } from '../../engine/calls/call.ts';
import { perform, type OperationMessage } from '../../engine/calls/operations.ts';
import type { InvocationScope } from '../../engine/calls/invocation-scope.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import type { KnownItems, MissingRead, SpeculativeRun, Round } from './messages.ts';
import { pack } from './packed.ts';
import type { Pool } from './pool.ts';
import type { ScriptThread } from './script-thread.ts';
import { isWriteBack } from './speculative-operations.ts';

/** A wave may end early, and the items for the calls that it did not reach must then be sent again. */
const ROUND_CHARACTERS = 2_000_000;
/** Each read that depends on another costs a round, and each round runs the script from its start. */
const MAX_ROUNDS = 16;
const STALL_MS = 500;

interface Attempt {
  readonly call: Call;
  readonly ticket: number;
  /** The slots that it has asked for, each with its slot in `Tables`. */
  needs: (readonly [cacheKey: string, shared: string])[];
  fresh: KnownItems | undefined;
  /** Where its trigger is kept already. */
  sentTo: ThreadAffinity | undefined;
  rounds: number;
}

/** A run of waves of one shift on one thread. */
interface ThreadAffinity {
  readonly thread: ScriptThread;
  readonly prefetch: PrefetchState;
}

/** What the calls of one shift have shown. */
class PrefetchState {
  readonly asked = new Set<string>();
  /** Slots that several calls have asked for. They go with every wave. */
  readonly popular = new Map<string, string>();
  /** Writes to the source that are on their way. `Tables` shows those to other tables by itself. */
  readonly unstored = new Map<string, LazyItem>();
  stalled = false;
}

/**
 * Group commit for synchronous code. Calls are tried out on one thread, a wave at a time, and what the wave
 * lacked is fetched in batches for the next (see `TrialOperations`).
 */
export class RoundScheduler {
  private readonly queue: Attempt[] = [];
  private readonly prefetch = new WeakMap<InvocationScope, PrefetchState>();
  private affinity?: ThreadAffinity;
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
      while (this.queue.length > 0) await this.pool.lend((thread) => this.runRound(thread), true);
    } catch (error) {
      for (const { call } of this.queue.splice(0)) call.stop({ kind: 'interrupted', error });
    }
    this.flowing = false;
  }

  private async runRound(thread: ScriptThread): Promise<void> {
    const { scope } = this.queue[0]!.call;
    const allowed = await scope.mayStart();
    const prefetch = this.prefetch.get(scope) ?? new PrefetchState();
    this.prefetch.set(scope, prefetch);
    const other = this.queue.findIndex(({ call }) => call.scope !== scope);
    const attempts = this.queue.splice(0, other < 0 ? Infinity : other);
    let tried = 0;
    const conclude = (run: SpeculativeRun): void => this.conclude(attempts[tried++]!, run, prefetch);
    const orderly =
      allowed &&
      !prefetch.stalled &&
      (await thread.speculate(this.roundOf(attempts, thread, prefetch), STALL_MS, conclude));
    if (orderly) return void this.queue.unshift(...attempts.slice(tried));
    // One of them spins, is slow or ran out of memory. Run singly, each has its own timeout and its own blame.
    prefetch.stalled = true;
    for (const { call } of attempts.slice(tried)) this.block(call);
  }

  /** The wave for as many of the first attempts as fit. */
  private roundOf(attempts: Attempt[], thread: ScriptThread, prefetch: PrefetchState): Round {
    const forget = this.affinity?.thread !== thread || this.affinity.prefetch !== prefetch;
    if (forget) this.affinity = { thread, prefetch };
    const { tables } = attempts[0]!.call.scope;
    const tickets: number[] = [];
    const newTriggers: Trigger[] = [];
    const [fresh, known]: [Round['fresh'], Round['known']] = [new Map(), new Map()];
    const send = ([cacheKey, shared]: readonly [string, string]): number => {
      const held = known.has(cacheKey) ? undefined : (prefetch.unstored.get(shared) ?? tables.peek(shared));
      if (held) known.set(cacheKey, held.json);
      return held?.json?.length ?? 0;
    };
    for (const popular of prefetch.popular) send(popular);
    let size = 0;
    for (const attempt of attempts) {
      tickets.push(attempt.ticket);
      if (attempt.sentTo !== this.affinity) newTriggers.push(attempt.call.trigger);
      if (attempt.fresh) fresh.set(attempt.ticket, attempt.fresh);
      attempt.sentTo = this.affinity;
      for (const need of attempt.needs) size += send(need);
      if (size > ROUND_CHARACTERS) break;
    }
    return { forget, tickets, newTriggers: pack(newTriggers, this.usesPrevious), fresh, known };
  }

  private conclude(attempt: Attempt, run: SpeculativeRun, prefetch: PrefetchState): void {
    const { call } = attempt;
    if (Array.isArray(run)) finish(call, run, undefined, prefetch);
    else if ('effects' in run) finish(call, run.effects, run.thrown, prefetch);
    else if ('blocks' in run || ++attempt.rounds > MAX_ROUNDS) this.block(call);
    // If the read fails, the blocking run makes it again and lets the script see the error.
    else
      fetch(attempt, run.needs, run.cacheKey, prefetch).then(
        () => this.enqueue(attempt),
        () => this.block(call),
      );
  }

  private block(call: Call): void {
    call.leaveQueue();
    this.onBlocked(call);
  }
}

function fetch(
  attempt: Attempt,
  need: MissingRead,
  cacheKey: string,
  { asked, popular }: PrefetchState,
): Promise<unknown> {
  const { call } = attempt;
  const answer = perform(call.operations, need);
  if (need[0] === 'read' && need[3])
    return answer.then(
      (item) => (attempt.fresh = { ...attempt.fresh, [cacheKey]: (item as Item | undefined) ?? null }),
    );
  const shared = need[0] === 'read' ? cacheKey : call.scope.timerAddress(need[1]).cacheKey;
  if (asked.has(cacheKey) && popular.size < MAX_ROUNDS) popular.set(cacheKey, shared);
  asked.add(cacheKey);
  attempt.needs = [...attempt.needs, [cacheKey, shared]];
  return answer;
}

function finish(
  call: Call,
  effects: OperationMessage[],
  thrown: SerializedError | undefined,
  prefetch: PrefetchState,
): void {
  for (const effect of effects) release(call, effect, prefetch);
  call.leaveQueue();
  call.finish(thrown);
}

function release(call: Call, effect: OperationMessage, { unstored }: PrefetchState): void {
  // A plain write never rejects: its failure ends the call.
  void perform(call.operations, effect);
  const source = call.scope.revision.spec.source.table;
  if (effect[0] !== 'write' || effect[1] !== source || isWriteBack(call.trigger, source, source, effect[2]))
    return;
  const [cacheKey, held] = [cacheKeyOf(source, effect[2]), new LazyItem(effect[3])];
  unstored.set(cacheKey, held);
  void call.operations
    .effectsEnded()
    .then(() => unstored.get(cacheKey) === held && unstored.delete(cacheKey));
}
