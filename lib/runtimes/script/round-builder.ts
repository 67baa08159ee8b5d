import type { Trigger } from '../../core/trigger.ts';
import type { CallHandle } from '../../engine/calls/handlers.ts';
import type { FreshItems, Round } from './messages.ts';
import { pack } from './packed.ts';
import type { PrefetchState, SharedRead } from './prefetch-state.ts';
import type { ScriptThread } from './script-thread.ts';

/** A round may end early, and the items for the calls that it did not reach must then be sent again. */
const MAX_ROUND_CHARACTERS = 2_000_000;

/** A call that waits for a round, with what its earlier runs have asked for. */
export interface QueuedCall {
  readonly call: CallHandle;
  /** The name by which the thread knows the call. */
  readonly id: number;
  reads: readonly SharedRead[];
  fresh: FreshItems | undefined;
  /** Where the call's trigger was last sent. */
  sentTo: ThreadAffinity | undefined;
  /** How many of its runs have given up. */
  rounds: number;
}

/** Lasts while one thread runs the rounds of one batch. For that long the thread keeps the triggers it was sent. */
interface ThreadAffinity {
  readonly thread: ScriptThread;
  readonly prefetch: PrefetchState;
}

/** Gathers what a thread needs for a round, leaving out the triggers that it has already. */
export class RoundBuilder {
  private affinity?: ThreadAffinity;

  constructor(private readonly usesPrevious: boolean) {}

  /** The round holds as many of the first calls as fit, and at least one. */
  build(calls: readonly QueuedCall[], thread: ScriptThread, prefetch: PrefetchState): Round {
    const forgetTriggers = this.affinity?.thread !== thread || this.affinity.prefetch !== prefetch;
    if (forgetTriggers) this.affinity = { thread, prefetch };

    const known: Round['known'] = new Map();
    /** Adds the answer to a read, and returns how many characters that took. */
    const include = (read: SharedRead): number => {
      if (known.has(read.cacheKey)) return 0;
      const value = prefetch.peek(read);
      if (!value) return 0;
      known.set(read.cacheKey, value.json);
      return value.json?.length ?? 0;
    };
    for (const read of prefetch.popular.values()) include(read);

    const callIds: number[] = [];
    const triggers: Trigger[] = [];
    const fresh: Round['fresh'] = new Map();
    let characters = 0;
    for (const queued of calls) {
      callIds.push(queued.id);
      if (queued.sentTo !== this.affinity) triggers.push(queued.call.trigger);
      queued.sentTo = this.affinity;
      if (queued.fresh) fresh.set(queued.id, queued.fresh);
      for (const read of queued.reads) characters += include(read);
      if (characters > MAX_ROUND_CHARACTERS) break;
    }
    return { forgetTriggers, callIds, newTriggers: pack(triggers, this.usesPrevious), fresh, known };
  }
}
