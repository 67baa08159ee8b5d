import type { Item } from '../../core/items/item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { BatchHandle, CallHandle } from '../../engine/calls/handlers.ts';
import { perform, type ReadMessage } from '../../engine/calls/operations.ts';
import type { RunEvent, SpeculativeRun } from './messages.ts';
import type { Pool } from './pool.ts';
import { PrefetchState } from './prefetch-state.ts';
import { RoundBuilder, type QueuedCall } from './round-builder.ts';
import type { ScriptThread } from './script-thread.ts';

/** Each read that depends on another costs a round, and each round runs the handler from its start. */
const MAX_ROUNDS = 16;
/** A round that takes this long has stalled, and its thread is terminated. */
const STALL_MS = 500;

export interface RoundSchedulerOptions {
  readonly pool: Pool;
  readonly isStateful: boolean;
  /** Whether the script may look at an update's old image. */
  readonly usesPrevious: boolean;
  /** Takes over a call that needs a thread to itself. */
  readonly runBlocking: (call: CallHandle) => void;
}

/**
 * Lets synchronous handlers share their requests. A thousand calls that each waited for a read would need a
 * thousand threads. Instead, one thread runs them speculatively, one after another, which makes a round.
 * Each run ends in one of three ways:
 *
 *     queue ──► round ──► the handler ended: carry out its effects, and finish the call
 *       ▲         ├─────► it must wait for a request of its own: give the call a thread
 *       └─ fetch ◄┘       it lacked a read: fetch that together with what the others lacked
 *
 * `SpeculativeOperations` decides which of these it is.
 */
export class RoundScheduler {
  private readonly queue: QueuedCall[] = [];
  private readonly builder: RoundBuilder;
  private readonly prefetchStates = new WeakMap<BatchHandle, PrefetchState>();
  /** Batches that get no more rounds, because one has failed. */
  private readonly stalled = new WeakSet<BatchHandle>();
  private callCount = 0;
  private draining = false;

  constructor(private readonly options: RoundSchedulerOptions) {
    this.builder = new RoundBuilder(options.usesPrevious);
  }

  /** Until the call finishes or gets a thread, it counts as waiting in a queue, so it cannot time out. */
  schedule(call: CallHandle): void {
    call.enterQueue();
    this.enqueue({ call, id: this.callCount++, reads: [], fresh: undefined, sentTo: undefined, rounds: 0 });
  }

  private enqueue(queued: QueuedCall): void {
    this.queue.push(queued);
    if (this.draining) return;
    this.draining = true;
    // The other calls that arrive in this turn of the event loop join the same round.
    setImmediate(() => void this.drain());
  }

  /** Runs one round at a time, so that each sees all the writes of the one before. */
  private async drain(): Promise<void> {
    try {
      while (this.queue.length > 0) await this.options.pool.lendUrgently((thread) => this.runRound(thread));
    } catch (error) {
      for (const { call } of this.queue.splice(0)) call.interrupt(error);
    }
    this.draining = false;
  }

  private async runRound(thread: ScriptThread): Promise<void> {
    const { batch } = this.queue[0]!.call;
    const mayStart = await batch.mayStart();
    const calls = this.takeCallsOf(batch);
    let reported = 0;
    if (mayStart && !this.stalled.has(batch)) {
      const prefetch = this.prefetchStateOf(batch);
      const round = this.builder.build(calls, thread, prefetch);
      const completed = await thread.speculate(round, STALL_MS, (run) => {
        const queued = calls[reported]!;
        reported++;
        this.conclude(queued, run, prefetch);
      });
      if (completed) {
        // A round is limited in size and time. The calls that it did not reach go first in the next.
        this.queue.unshift(...calls.slice(reported));
        return;
      }
    }
    // Either the gate has closed, or some call spins, is slow or has run out of memory. On a thread of its own,
    // each call checks the gate and has its own timeout, so only the one at fault fails.
    this.stalled.add(batch);
    for (const { call } of calls.slice(reported)) this.block(call);
  }

  /** Takes calls from the front of the queue, up to the first that belongs to another batch. */
  private takeCallsOf(batch: BatchHandle): QueuedCall[] {
    const end = this.queue.findIndex(({ call }) => call.batch !== batch);
    return this.queue.splice(0, end < 0 ? this.queue.length : end);
  }

  private prefetchStateOf(batch: BatchHandle): PrefetchState {
    const prefetch = this.prefetchStates.get(batch) ?? new PrefetchState(batch);
    this.prefetchStates.set(batch, prefetch);
    return prefetch;
  }

  private conclude(queued: QueuedCall, run: SpeculativeRun, prefetch: PrefetchState): void {
    const { call } = queued;
    if (Array.isArray(run)) return this.finish(call, run, undefined);
    if ('effects' in run) return this.finish(call, run.effects, run.thrown);
    queued.rounds++;
    if ('blocks' in run || queued.rounds > MAX_ROUNDS) return this.block(call);
    // If the read fails, the call makes it again on its own thread, where the script can catch the error.
    this.fetchMissing(queued, run.needs, run.cacheKey, prefetch).then(
      () => this.enqueue(queued),
      () => this.block(call),
    );
  }

  private finish(call: CallHandle, events: RunEvent[], thrown: SerializedError | undefined): void {
    for (const event of events) {
      if (event[0] === 'saw') {
        const [, table, id, mode, json] = event;
        call.noteRead(table, id, mode, json);
      } else {
        // These operations never reject. If one fails, the engine ends the call.
        void perform(call.operations, event);
      }
    }
    call.leaveQueue();
    call.finish(thrown);
  }

  private block(call: CallHandle): void {
    call.leaveQueue();
    this.options.runBlocking(call);
  }

  /** Makes the read that a run lacked, and sees to it that the call's next round brings the answer. */
  private async fetchMissing(
    queued: QueuedCall,
    operation: ReadMessage,
    cacheKey: string,
    prefetch: PrefetchState,
  ): Promise<void> {
    const { isStateful } = this.options;
    const [name, , , mode] = operation;
    const isFresh = name === 'read' && mode !== 'shared';
    if (!isFresh || isStateful) {
      // This answer is not kept. Another call may write the item meanwhile, so the next round peeks at it anew.
      const read = { cacheKey, operation };
      prefetch.noteRead(read);
      queued.reads = [...queued.reads, read];
    }
    const answer = await queued.call.prefetch(operation);
    if (!isFresh) return;
    const item = isStateful ? undefined : (answer as Item | undefined);
    queued.fresh = { ...queued.fresh, [cacheKey]: item ?? null };
  }
}
