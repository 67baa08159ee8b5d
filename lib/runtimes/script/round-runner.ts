import { performance } from 'node:perf_hooks';
import { LazyItem } from '../../core/items/lazy-item.ts';
import { MAX_BATCH_WRITES } from '../../core/items/limits.ts';
import type { Trigger } from '../../core/trigger.ts';
import type { Round, SpeculativeRun } from './messages.ts';
import { Unpacker } from './packed.ts';
import type { Realm } from './realm.ts';
import { SpeculativeOperations } from './speculative-operations.ts';

/** A round ends after this long, so that the gate is checked again and no read grows old. */
const ROUND_MS = 20;
/** It may go on this long to reach a multiple of `MAX_BATCH_WRITES` runs, so that their writes fill whole requests. */
const MAX_ROUND_MS = 200;
/** Runs are reported in groups, so that the engine starts their requests while the thread runs the next. */
const RUNS_PER_REPORT = 100;
/** An item counts as large from this many characters of JSON. */
const LARGE_ITEM_LENGTH = 500;

/** On the script's thread: runs the rounds that `RoundScheduler` sends. */
export class RoundRunner {
  /** The triggers of the calls that will come back in a later round, by call id. */
  private readonly keptTriggers = new Map<number, Trigger>();
  /** The large items of the last round. `Copies` knows an item by its object, so an unchanged one is reused. */
  private largeItems = new Map<string, LazyItem>();

  constructor(
    private readonly realm: Realm,
    private readonly report: (runs: SpeculativeRun[], last: boolean) => void,
  ) {}

  run(round: Round): void {
    const { realm, keptTriggers } = this;
    if (round.forgetTriggers) keptTriggers.clear();
    const newTriggers = new Unpacker(round.newTriggers);
    const known = this.knownItems(round);
    const startedAt = performance.now();
    const runs: SpeculativeRun[] = [];
    let outOfTime = false;
    for (const id of round.callIds) {
      const trigger = keptTriggers.get(id) ?? newTriggers.trigger();
      if (outOfTime) {
        // The engine will not send this trigger again.
        keptTriggers.set(id, trigger);
        continue;
      }
      if (runs.length === RUNS_PER_REPORT) this.report(runs.splice(0), false);
      const operations = new SpeculativeOperations(known, round.fresh.get(id), trigger, realm.revision.spec);
      const thrown = realm.call(trigger, operations);
      const run = operations.end(thrown);
      if ('needs' in run) keptTriggers.set(id, trigger);
      else keptTriggers.delete(id);
      runs.push(run);
      const limitMs = runs.length % MAX_BATCH_WRITES === 0 ? ROUND_MS : MAX_ROUND_MS;
      outOfTime = performance.now() - startedAt > limitMs;
    }
    this.report(runs, true);
  }

  private knownItems(round: Round): Map<string, LazyItem> {
    const earlierItems = this.largeItems;
    this.largeItems = new Map();
    const known = new Map<string, LazyItem>();
    for (const [cacheKey, json] of round.known) {
      const isLarge = json !== undefined && json.length >= LARGE_ITEM_LENGTH;
      const earlier = isLarge ? earlierItems.get(cacheKey) : undefined;
      const value = earlier && earlier.json === json ? earlier : new LazyItem(json);
      if (isLarge) this.largeItems.set(cacheKey, value);
      known.set(cacheKey, value);
    }
    return known;
  }
}
