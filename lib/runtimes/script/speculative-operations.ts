import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import type { Timer, Trigger } from '../../core/trigger.ts';
import type { OperationMessage, Operations } from '../../engine/calls/operations.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import { EffectBudget } from './effect-budget.ts';
import type { FreshItems, MissingRead, SpeculativeRun } from './messages.ts';
import { isWriteBack, NO_TIMER, PENDING_TIMER, timerCacheKey } from './round-data.ts';

/** Thrown to end a speculative run early. A script gains nothing by catching it, as the run is discarded. */
const GIVE_UP = Object.freeze({});

interface Written {
  readonly value: LazyItem;
  /** Whether the later calls of the round may read it. */
  readonly shared: boolean;
}

/**
 * The operations of one speculative run. None of them waits: reads are answered from what the round brought, and
 * effects are only recorded.
 *
 * If the handler reaches its end, the run counts as the call, and the engine carries out the recorded effects.
 * If it asks for something that cannot be answered here, the run gives up. It has changed nothing outside the
 * thread, so the call can start again later.
 */
export class SpeculativeOperations implements Operations {
  private readonly effects: OperationMessage[] = [];
  private readonly budget = new EffectBudget();
  /** This run's own writes, by cache key. */
  private written?: Map<string, Written>;
  private freshReads?: Set<string>;
  /** Why the run gave up, once it has. */
  private gaveUp?: SpeculativeRun;

  /** All the runs of a round share `known`. `source` is the name of the source table. */
  constructor(
    private readonly known: Map<string, LazyItem>,
    private readonly fresh: FreshItems | undefined,
    private readonly trigger: Trigger,
    private readonly source: string,
  ) {}

  /** Says how the run ended. Unless it gave up, the later calls of the round now see its writes. */
  end(thrown: SerializedError | undefined): SpeculativeRun {
    if (this.gaveUp) return this.gaveUp;
    for (const [cacheKey, { value, shared }] of this.written ?? []) {
      if (shared) this.known.set(cacheKey, value);
    }
    return thrown ? { effects: this.effects, thrown } : this.effects;
  }

  read(table: string, id: string, fresh: boolean): Item | undefined {
    const cacheKey = cacheKeyOf(table, id);
    if (!fresh) return this.lookUp(cacheKey, ['read', table, id, false]);
    // A fresh read is made between rounds, before any of the call's effects is stored. That is too early for a
    // read that follows a write. It is also wrong for a second read of one item, which may expect a newer value.
    if (this.written || this.freshReads?.has(cacheKey)) return this.block();
    this.freshReads ??= new Set();
    this.freshReads.add(cacheKey);
    const item = this.fresh?.[cacheKey];
    if (item === undefined) return this.giveUp({ needs: ['read', table, id, true], cacheKey });
    return item ?? undefined;
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): void {
    this.record(['write', table, id, json, recurse], json);
    const shared = !isWriteBack(this.trigger, this.source, table, id);
    this.remember(cacheKeyOf(table, id), new LazyItem(json), shared);
  }

  createTimer(timer: Timer): void {
    this.record(['createTimer', timer], timer.context);
    this.remember(timerCacheKey(timer.callback, timer.reference), PENDING_TIMER, true);
  }

  hasTimer(callback: string, reference: string): boolean {
    return this.lookUp(timerCacheKey(callback, reference), ['hasTimer', callback, reference]) !== undefined;
  }

  cancelTimer(callback: string, reference: string): void {
    this.record(['cancelTimer', callback, reference]);
    this.remember(timerCacheKey(callback, reference), NO_TIMER, true);
  }

  log(line: string): void {
    this.record(['log', line]);
  }

  // Each of the remaining operations needs a request of its own, whose answer the script must wait for.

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
    const value = this.written?.get(cacheKey)?.value ?? this.known.get(cacheKey);
    if (!value || this.gaveUp) return this.giveUp({ needs, cacheKey });
    return value.item;
  }

  /** `payload` is the part of the effect that may be large. */
  private record(effect: OperationMessage, payload?: string): void {
    if (this.gaveUp || this.budget.overflows(payload)) this.block();
    this.effects.push(effect);
  }

  private remember(cacheKey: string, value: LazyItem, shared: boolean): void {
    this.written ??= new Map();
    this.written.set(cacheKey, { value, shared });
  }

  private block(): never {
    return this.giveUp({ blocks: true });
  }

  /** The first reason stands. Whatever a script does after catching `GIVE_UP` is not what it would really do. */
  private giveUp(reason: SpeculativeRun): never {
    this.gaveUp ??= reason;
    throw GIVE_UP;
  }
}
