import { sameContent } from '../../../core/items/content.ts';
import { LazyItem } from '../../../core/items/lazy-item.ts';
import type { Address } from '../../../io/tables/address.ts';
import type { Tables } from '../../../io/tables/tables.ts';
import type { Stretch, Version } from './stretch.ts';

/**
 * The tables as they will be once the batch's waiting stretches are committed. Calls read from here and not from
 * DynamoDB, so each builds on the one before, and a thousand additions to a total need only one write.
 */
export class Workspace {
  private readonly uncommitted = new Map<string, Version>();

  constructor(private readonly tables: Tables) {}

  /** The item's latest version, if that takes no request. `since` is as for `Tables.read`. */
  peek(cacheKey: string, since?: number): Version | undefined {
    const version = this.uncommitted.get(cacheKey);
    if (version) return version;
    const value = this.tables.peek(cacheKey, since);
    return value && { value };
  }

  async load(address: Address, since?: number): Promise<Version> {
    const known = this.peek(address.cacheKey, since);
    if (known) return known;
    const item = await this.tables.read(address, since);
    return this.peek(address.cacheKey) ?? { value: new LazyItem(item) };
  }

  /**
   * Whether the stretch could have run at this instant, with no other call beside it. What the batch cannot tell,
   * the conditions of the transaction will.
   */
  validate(stretch: Stretch): boolean {
    if (stretch.hasLostDependency()) return false;
    for (const [cacheKey, { expected }] of stretch.writes) {
      const latest = expected && this.peek(cacheKey);
      if (latest && !sameValue(latest.value, expected)) return false;
    }
    return true;
  }

  /** Even a plain write needs a transaction if it must land after another stretch's write to the same item. */
  needsTransaction(stretch: Stretch): boolean {
    return (
      stretch.stateful || Array.from(stretch.writes.keys()).some((cacheKey) => this.uncommitted.has(cacheKey))
    );
  }

  /** Shows a valid stretch's writes to the other calls. */
  apply(stretch: Stretch): void {
    for (const [cacheKey, { next, expected }] of stretch.writes) {
      const writer = this.uncommitted.get(cacheKey)?.writer;
      if (writer && expected) stretch.dependencies.add(writer);
      this.uncommitted.set(cacheKey, { value: next, writer: stretch });
    }
  }

  /** Call this when stretches have been stored or discarded, with those that are still waiting, in their order. */
  reset(waiting: readonly Stretch[]): void {
    this.uncommitted.clear();
    for (const stretch of waiting) this.apply(stretch);
  }
}

export function sameValue(a: LazyItem, b: LazyItem): boolean {
  return a === b || a.json === b.json || sameContent(a.item, b.item);
}
