import type { Attribute, Item } from '../../core/items/item.ts';

/** An expression's length is limited, so placeholders are numbered with every digit and letter. */
const RADIX = 36;

/** Hands out the placeholders of one request, so that no name or value of a user's ever stands in an expression. */
export class Placeholders {
  private readonly byName = new Map<string, string>();
  private readonly values = new Map<string, Attribute>();

  name(name: string): string {
    const placeholder = this.byName.get(name) ?? `#${this.byName.size.toString(RADIX)}`;
    this.byName.set(name, placeholder);
    return placeholder;
  }

  value(value: Attribute): string {
    const placeholder = `:${this.values.size.toString(RADIX)}`;
    this.values.set(placeholder, value);
    return placeholder;
  }

  /** The request's fields that define the placeholders. Call this after the last expression has been written. */
  all(): { ExpressionAttributeNames: Record<string, string>; ExpressionAttributeValues?: Item } {
    const names = Array.from(this.byName, ([name, placeholder]) => [placeholder, name]);
    return {
      ExpressionAttributeNames: Object.fromEntries(names),
      ExpressionAttributeValues: this.values.size > 0 ? Object.fromEntries(this.values) : undefined,
    };
  }
}
