import { performance } from 'node:perf_hooks';
import type { Trigger } from '../../core/trigger.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { SpeculativeRun, Round } from './messages.ts';
import { Unpacker } from './packed.ts';
import type { Realm } from './realm.ts';
import { SpeculativeOperations } from './speculative-operations.ts';

/** A wave ends after this long, so that the gate is asked again and no read grows old. */
const SLICE_MS = 20;
/** The engine gets their reads and writes under way while the thread tries the next. */
const RUNS_PER_REPORT = 100;
const REMEMBER_FROM_LENGTH = 500;

/** The thread's end of `Waves`. */
export class RoundRunner {
  /** The triggers of calls that will be back, by ticket. */
  private readonly waiting = new Map<number, Trigger>();
  /** The large items of the last wave. Getting the same object again keeps its compiled copy. */
  private remembered = new Map<string, LazyItem>();

  constructor(
    private readonly realm: Realm,
    private readonly report: (runs: SpeculativeRun[], last: boolean) => void,
  ) {}

  run({ forget, tickets, newTriggers, fresh, known: sent }: Round): void {
    const { realm, waiting } = this;
    if (forget) waiting.clear();
    const [unpacker, known, source] = [
      new Unpacker(newTriggers),
      this.receive(sent),
      realm.revision.spec.source.table,
    ];
    const until = performance.now() + SLICE_MS;
    const runs: SpeculativeRun[] = [];
    let late = false;
    for (const ticket of tickets) {
      const trigger = waiting.get(ticket) ?? unpacker.trigger();
      if (late) {
        waiting.set(ticket, trigger);
        continue;
      }
      if (runs.length === RUNS_PER_REPORT) this.report(runs.splice(0), false);
      const operations = new SpeculativeOperations(known, fresh.get(ticket), trigger, source);
      const run = operations.end(realm.call(trigger, operations));
      if ('needs' in run) waiting.set(ticket, trigger);
      else waiting.delete(ticket);
      runs.push(run);
      late = performance.now() > until;
    }
    this.report(runs, true);
  }

  private receive(sent: Round['known']): Map<string, LazyItem> {
    const [earlier, known] = [this.remembered, new Map<string, LazyItem>()];
    this.remembered = new Map();
    for (const [cacheKey, json] of sent) {
      const large = json !== undefined && json.length >= REMEMBER_FROM_LENGTH;
      const held =
        large && earlier.get(cacheKey)?.json === json ? earlier.get(cacheKey)! : new LazyItem(json);
      if (large) this.remembered.set(cacheKey, held);
      known.set(cacheKey, held);
    }
    return known;
  }
}
