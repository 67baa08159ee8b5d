import type { Invoked, Operations } from '../../engine/calls/operations.ts';
import type { Thrown } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import { Held } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { slotOf } from '../../io/tables/address.ts';
import { Backlog } from './effect-budget.ts';
import type { Known, Need, Trial } from './messages.ts';

/** Thrown to end a trial early. A script may catch it, to no effect: its later operations throw it again. */
const GIVE_UP = Object.freeze({});

export function isWriteBack(trigger: Trigger, source: string, table: string, id: string): boolean {
  return table === source && trigger.kind === 'change' && trigger.id === id;
}

/**
 * Operations for a call that is tried out without waiting. Reads come from what the engine sent, and effects
 * are only noted. A trial that gets to its end was the call. One that does not has changed nothing, and runs
 * again once the engine has fetched what it lacked, together with what all the others lacked.
 */
export class TrialOperations implements Operations {
  private readonly effects: Invoked[] = [];
  private readonly backlog = new Backlog();
  private written?: Map<string, { readonly held: Held; readonly shared: boolean }>;
  private freshReads?: Set<string>;
  private gaveUp?: Trial;

  constructor(
    private readonly known: Map<string, Held>,
    private readonly fresh: Known | undefined,
    private readonly trigger: Trigger,
    private readonly source: string,
  ) {}

  /** The calls that follow in the wave see this one's writes, but for those to its own item, which may yet be dropped. */
  end(thrown: Thrown | undefined): Trial {
    if (this.gaveUp) return this.gaveUp;
    for (const [slot, { held, shared }] of this.written ?? []) if (shared) this.known.set(slot, held);
    return thrown ? { effects: this.effects, thrown } : this.effects;
  }

  read(table: string, id: string, fresh: boolean): Item | undefined {
    const slot = slotOf(table, id);
    if (!fresh) return this.lookUp(slot, ['read', table, id, false]);
    // Only a read that comes before all effects can be made ahead of the call, and only once.
    if (this.written || this.freshReads?.has(slot)) return this.block();
    (this.freshReads ??= new Set()).add(slot);
    const item = this.fresh?.[slot];
    return item === undefined ? this.giveUp({ needs: ['read', table, id, true], slot }) : (item ?? undefined);
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): void {
    this.note(
      ['write', table, id, json, recurse],
      slotOf(table, id),
      json,
      !isWriteBack(this.trigger, this.source, table, id),
    );
  }

  createTimer(pk: string, due: number, json: string): void {
    this.note(['createTimer', pk, due, json], pk, json, true);
  }

  hasTimer(pk: string): boolean {
    return this.lookUp(pk, ['hasTimer', pk]) !== undefined;
  }

  cancelTimer(pk: string): void {
    this.note(['cancelTimer', pk], pk, undefined, true);
  }

  log(line: string): void {
    if (this.gaveUp || this.backlog.overflows()) this.block();
    this.effects.push(['log', line]);
  }

  swap(): never {
    return this.block();
  }

  add(): never {
    return this.block();
  }

  query(): never {
    return this.block();
  }

  http(): never {
    return this.block();
  }

  private lookUp(slot: string, needs: Need): Item | undefined {
    const held = this.written?.get(slot)?.held ?? this.known.get(slot);
    return held && !this.gaveUp ? held.item : this.giveUp({ needs, slot });
  }

  private note(effect: Invoked, slot: string, json: string | undefined, shared: boolean): void {
    if (this.gaveUp || this.backlog.overflows(json)) this.block();
    this.effects.push(effect);
    (this.written ??= new Map()).set(slot, { held: new Held(json), shared });
  }

  private block(): never {
    return this.giveUp({ blocks: true });
  }

  private giveUp(trial: Trial): never {
    this.gaveUp ??= trial;
    throw GIVE_UP;
  }
}
