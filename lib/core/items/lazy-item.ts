import type { Item } from './item.ts';

/**
 * An item, or the absence of one, as an object or as JSON. Most items are wanted in one form only, so the other form
 * is made on first use.
 */
export class LazyItem {
  private parsed: Item | undefined;
  private text: string | undefined;

  constructor(item: Item | string | undefined) {
    if (typeof item === 'string') this.text = item;
    else this.parsed = item;
  }

  get item(): Item | undefined {
    if (this.text !== undefined) this.parsed ??= JSON.parse(this.text) as Item;
    return this.parsed;
  }

  get json(): string | undefined {
    if (this.parsed) this.text ??= JSON.stringify(this.parsed);
    return this.text;
  }
}
