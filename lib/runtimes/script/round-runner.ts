import { performance } from 'node:perf_hooks';
import type { Trigger } from '../../core/trigger.ts';
import { Held } from '../../core/items/lazy-item.ts';
import type { Trial, Wave } from './messages.ts';
import { Unpacker } from './packed.ts';
import type { Realm } from './realm.ts';
import { TrialOperations } from './speculative-operations.ts';

/** A wave ends after this long, so that the gate is asked again and no read grows old. */
const SLICE_MS = 20;
/** The engine gets their reads and writes under way while the thread tries the next. */
const TRIALS_PER_REPORT = 100;
const REMEMBER_FROM_LENGTH = 500;

/** The thread's end of `Waves`. */
export class Trials {
  /** The triggers of calls that will be back, by ticket. */
  private readonly waiting = new Map<number, Trigger>();
  /** The large items of the last wave. Getting the same object again keeps its compiled copy. */
  private remembered = new Map<string, Held>();

  constructor(
    private readonly realm: Realm,
    private readonly report: (trials: Trial[], last: boolean) => void,
  ) {}

  run({ forget, tickets, newcomers, fresh, known: sent }: Wave): void {
    const { realm, waiting } = this;
    if (forget) waiting.clear();
    const [unpacker, known, source] = [
      new Unpacker(newcomers),
      this.receive(sent),
      realm.revision.spec.source.table,
    ];
    const until = performance.now() + SLICE_MS;
    const trials: Trial[] = [];
    let late = false;
    for (const ticket of tickets) {
      const trigger = waiting.get(ticket) ?? unpacker.trigger();
      if (late) {
        waiting.set(ticket, trigger);
        continue;
      }
      if (trials.length === TRIALS_PER_REPORT) this.report(trials.splice(0), false);
      const operations = new TrialOperations(known, fresh.get(ticket), trigger, source);
      const trial = operations.end(realm.call(trigger, operations));
      if ('needs' in trial) waiting.set(ticket, trigger);
      else waiting.delete(ticket);
      trials.push(trial);
      late = performance.now() > until;
    }
    this.report(trials, true);
  }

  private receive(sent: Wave['known']): Map<string, Held> {
    const [earlier, known] = [this.remembered, new Map<string, Held>()];
    this.remembered = new Map();
    for (const [slot, json] of sent) {
      const large = json !== undefined && json.length >= REMEMBER_FROM_LENGTH;
      const held = large && earlier.get(slot)?.json === json ? earlier.get(slot)! : new Held(json);
      if (large) this.remembered.set(slot, held);
      known.set(slot, held);
    }
    return known;
  }
}
