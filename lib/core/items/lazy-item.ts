import type { Item } from './item.ts';

/** An item, or the lack of one, as an object or as JSON. Most are wanted in one form only, so the other waits. */
export class LazyItem {
  private parsed: Item | undefined;
  private text: string | undefined;

  constructor(item: Item | string | undefined) {
    if (typeof item === 'string') this.text = item;
    else this.parsed = item;
  }

  get item(): Item | undefined {
    return (this.parsed ??= this.text === undefined ? undefined : (JSON.parse(this.text) as Item));
  }

  get json(): string | undefined {
    return (this.text ??= this.parsed && JSON.stringify(this.parsed));
  }
}
