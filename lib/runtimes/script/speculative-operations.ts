import type { OperationMessage, Operations } from '../../engine/calls/operations.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Trigger } from '../../core/trigger.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { Item } from '../../core/items/item.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import { EffectBudget } from './effect-budget.ts';
import type { KnownItems, MissingRead, SpeculativeRun } from './messages.ts';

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
export class SpeculativeOperations implements Operations {
  private readonly effects: OperationMessage[] = [];
  private readonly budget = new EffectBudget();
  private written?: Map<string, { readonly held: LazyItem; readonly shared: boolean }>;
  private freshReads?: Set<string>;
  private gaveUp?: SpeculativeRun;

  constructor(
    private readonly known: Map<string, LazyItem>,
    private readonly fresh: KnownItems | undefined,
    private readonly trigger: Trigger,
    private readonly source: string,
  ) {}

  /** The calls that follow in the wave see this one's writes, but for those to its own item, which may yet be dropped. */
  end(thrown: SerializedError | undefined): SpeculativeRun {
    if (this.gaveUp) return this.gaveUp;
    for (const [cacheKey, { held, shared }] of this.written ?? []) if (shared) this.known.set(cacheKey, held);
    return thrown ? { effects: this.effects, thrown } : this.effects;
  }

  read(table: string, id: string, fresh: boolean): Item | undefined {
    const cacheKey = cacheKeyOf(table, id);
    if (!fresh) return this.lookUp(cacheKey, ['read', table, id, false]);
    // Only a read that comes before all effects can be made ahead of the call, and only once.
    if (this.written || this.freshReads?.has(cacheKey)) return this.block();
    (this.freshReads ??= new Set()).add(cacheKey);
    const item = this.fresh?.[cacheKey];
    return item === undefined
      ? this.giveUp({ needs: ['read', table, id, true], cacheKey })
      : (item ?? undefined);
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): void {
    this.note(
      ['write', table, id, json, recurse],
      cacheKeyOf(table, id),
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
    if (this.gaveUp || this.budget.overflows()) this.block();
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

  private lookUp(cacheKey: string, needs: MissingRead): Item | undefined {
    const held = this.written?.get(cacheKey)?.held ?? this.known.get(cacheKey);
    return held && !this.gaveUp ? held.item : this.giveUp({ needs, cacheKey });
  }

  private note(effect: OperationMessage, cacheKey: string, json: string | undefined, shared: boolean): void {
    if (this.gaveUp || this.budget.overflows(json)) this.block();
    this.effects.push(effect);
    (this.written ??= new Map()).set(cacheKey, { held: new LazyItem(json), shared });
  }

  private block(): never {
    return this.giveUp({ blocks: true });
  }

  private giveUp(run: SpeculativeRun): never {
    this.gaveUp ??= run;
    throw GIVE_UP;
  }
}
