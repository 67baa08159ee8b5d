import type { Item } from '../../core/items/item.ts';
import { LazyItem } from '../../core/items/lazy-item.ts';
import type { SerializedError } from '../../core/serialized-error.ts';
import { isStateful, type FunctionSpec } from '../../core/spec/spec.ts';
import type { Timer, Trigger } from '../../core/trigger.ts';
import type { Operations, ReadMessage, ReadMode, SwapIntent } from '../../engine/calls/operations.ts';
import { cacheKeyOf } from '../../io/tables/address.ts';
import type { Swapped } from '../../io/tables/swapper.ts';
import { EffectBudget } from './effect-budget.ts';
import type { FreshItems, RunEvent, SpeculativeRun } from './messages.ts';
import { isWriteBack, NO_TIMER, PENDING_TIMER, timerCacheKey } from './round-data.ts';

/** Thrown to end a speculative run early. A script gains nothing by catching it, as the run is discarded. */
const GIVE_UP = Object.freeze({});

type ItemRead = Extract<ReadMessage, ['read', ...unknown[]]>;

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
  private readonly effects: RunEvent[] = [];
  private readonly budget = new EffectBudget();
  /** This run's own writes, by cache key. */
  private written?: Map<string, Written>;
  private freshReads?: Set<string>;
  /** Why the run gave up, once it has. */
  private gaveUp?: SpeculativeRun;

  /** All the runs of a round share `known`. */
  constructor(
    private readonly known: Map<string, LazyItem>,
    private readonly fresh: FreshItems | undefined,
    private readonly trigger: Trigger,
    private readonly spec: FunctionSpec,
  ) {}

  /** Says how the run ended. Unless it gave up, the later calls of the round now see its writes. */
  end(thrown: SerializedError | undefined): SpeculativeRun {
    if (this.gaveUp) return this.gaveUp;
    for (const [cacheKey, { value, shared }] of this.written ?? []) {
      if (shared) this.known.set(cacheKey, value);
    }
    return thrown ? { effects: this.effects, thrown } : this.effects;
  }

  read(table: string, id: string, mode: ReadMode): Item | undefined {
    const cacheKey = cacheKeyOf(table, id);
    const needs: ItemRead = ['read', table, id, mode];
    if (isStateful(this.spec)) return this.readExactly(needs, cacheKey);
    if (mode === 'shared') return this.lookUp(cacheKey, needs).item;
    // A fresh read is made between rounds, before any of the call's effects is stored. That is too early for a
    // read that follows a write.
    if (this.written) return this.block();
    return this.freshItem(needs, cacheKey) ?? undefined;
  }

  /** The swap succeeds, because the engine runs the call again unless the item still holds what the run saw. */
  swap(
    table: string,
    id: string,
    before: Item | undefined,
    next: Item | undefined,
    intent: SwapIntent,
  ): Swapped {
    if (!this.spec.traits.statefulTables.includes(table)) return this.block();
    const value = new LazyItem(next);
    this.record(['swap', table, id, before, next, intent], value.json);
    this.remember(cacheKeyOf(table, id), value, true);
    return { done: true, current: next };
  }

  write(table: string, id: string, json: string | undefined, recurse: boolean): void {
    this.record(['write', table, id, json, recurse], json);
    const shared = !isWriteBack(this.trigger, this.spec.source.table, table, id);
    this.remember(cacheKeyOf(table, id), new LazyItem(json), shared);
  }

  createTimer(timer: Timer): void {
    this.record(['createTimer', timer], timer.context);
    this.remember(timerCacheKey(timer.callback, timer.reference), PENDING_TIMER, true);
  }

  hasTimer(callback: string, reference: string): boolean {
    return (
      this.lookUp(timerCacheKey(callback, reference), ['hasTimer', callback, reference]).item !== undefined
    );
  }

  cancelTimer(callback: string, reference: string): void {
    this.record(['cancelTimer', callback, reference]);
    this.remember(timerCacheKey(callback, reference), NO_TIMER, true);
  }

  log(line: string): void {
    this.record(['log', line]);
  }

  // Each of the remaining operations needs a request of its own, whose answer the script must wait for.

  query(): never {
    return this.block();
  }

  http(): never {
    return this.block();
  }

  /** In a stateful function every read is of the item's latest version, which has the writes of the earlier runs. */
  private readExactly(needs: ItemRead, cacheKey: string): Item | undefined {
    const [, table, id, mode] = needs;
    const own = this.written?.get(cacheKey);
    // What a write-back leaves in the item is known only once it is stored.
    if (own && !own.shared) return this.block();
    if (!own && mode !== 'shared') this.freshItem(needs, cacheKey);
    const value = this.lookUp(cacheKey, needs);
    if (this.spec.traits.statefulTables.includes(table))
      this.record(['saw', table, id, mode, value.json], value.json);
    return value.item;
  }

  private freshItem(needs: ItemRead, cacheKey: string): Item | null {
    const [, , , mode] = needs;
    if (mode === 'fresh') {
      // A second fresh read of one item may expect a newer value.
      if (this.freshReads?.has(cacheKey)) return this.block();
      this.freshReads ??= new Set();
      this.freshReads.add(cacheKey);
    }
    const item = this.fresh?.[cacheKey];
    return item === undefined ? this.giveUp({ needs, cacheKey }) : item;
  }

  private lookUp(cacheKey: string, needs: ReadMessage): LazyItem {
    const value = this.written?.get(cacheKey)?.value ?? this.known.get(cacheKey);
    return value && !this.gaveUp ? value : this.giveUp({ needs, cacheKey });
  }

  /** `payload` is the part of the effect that may be large. */
  private record(effect: RunEvent, payload?: string): void {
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
