import { performance } from 'node:perf_hooks';
import type { Trigger } from '../calls/trigger.ts';
import { Held } from '../items/held.ts';
import type { Trial, Wave } from './messages.ts';
import type { Realm } from './realm.ts';
import { TrialOperations } from './trial.ts';

/** A wave returns what it has after this long, so that its reads and writes get under way. */
const SLICE_MS = 20;
const REMEMBER_FROM_LENGTH = 500;

/** The thread's end of `Waves`. */
export class Trials {
  /** The triggers of calls that will be back, by ticket. */
  private readonly waiting = new Map<number, Trigger>();
  /** The large items of the last wave. Getting the same object again keeps its compiled copy. */
  private remembered = new Map<string, Held>();

  constructor(private readonly realm: Realm) {}

  run({ forget, tickets, newcomers, fresh, known: sent }: Wave): Trial[] {
    const { realm, waiting } = this;
    if (forget) waiting.clear();
    for (const [ticket, trigger] of JSON.parse(newcomers) as [number, Trigger][])
      waiting.set(ticket, trigger);
    const known = this.receive(sent);
    const trials: Trial[] = [];
    const until = performance.now() + SLICE_MS;
    for (const ticket of tickets) {
      const trigger = waiting.get(ticket)!;
      const operations = new TrialOperations(
        known,
        fresh.get(ticket),
        trigger,
        realm.revision.spec.source.table,
      );
      const trial = operations.end(realm.call(trigger, operations));
      if (!('needs' in trial)) waiting.delete(ticket);
      trials.push(trial);
      if (performance.now() > until) break;
    }
    return trials;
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
