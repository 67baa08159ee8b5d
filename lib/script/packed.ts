import type { Trigger } from '../calls/trigger.ts';
import { setOwn, type Attribute, type Item } from '../items/item.ts';

/**
 * Triggers as one flat list of values, to cross to a thread. An item is a small object for each of its values, and
 * both JSON and a structured clone take about three times as long over those.
 */
export interface Packed {
  readonly values: unknown[];
  /** Attribute names, which `values` gives by their position here. */
  readonly names: string[];
}

// A string or a boolean stands for itself, and so does an attribute of a rarer type. These announce the rest.
const NUMBER = 0;
const MAP = 1;
const LIST = 2;
const NO_ITEM = -1;

/** `withPrevious` says whether an update's old image goes too. */
export function pack(triggers: readonly Trigger[], withPrevious: boolean): Packed {
  const packer = new Packer();
  for (const trigger of triggers) packer.trigger(trigger, withPrevious);
  return { values: packer.values, names: [...packer.names.keys()] };
}

class Packer {
  readonly values: unknown[] = [];
  readonly names = new Map<string, number>();

  trigger(trigger: Trigger, withPrevious: boolean): void {
    if (trigger.kind !== 'change') return void this.values.push(trigger);
    this.values.push(trigger.eventId, trigger.id, trigger.time, trigger.expired);
    this.item(trigger.item);
    this.item(withPrevious || !trigger.item ? trigger.previous : undefined);
    this.item(trigger.recreated);
  }

  private item(item: Item | undefined): void {
    const { values, names } = this;
    if (!item) return void values.push(NO_ITEM);
    const own = Object.keys(item);
    values.push(own.length);
    for (const name of own) {
      values.push(names.get(name) ?? names.set(name, names.size).size - 1);
      this.attribute(item[name]!);
    }
  }

  private attribute(attribute: Attribute): void {
    const { values } = this;
    if (attribute.S !== undefined) values.push(attribute.S);
    else if (attribute.N !== undefined) values.push(NUMBER, attribute.N);
    else if (attribute.M) {
      values.push(MAP);
      this.item(attribute.M);
    } else if (attribute.L) {
      values.push(LIST, attribute.L.length);
      for (const element of attribute.L) this.attribute(element);
    } else values.push(attribute.BOOL ?? attribute);
  }
}

/** Gives the triggers back, in their order. */
export class Unpacker {
  private position = 0;

  constructor(private readonly packed: Packed) {}

  trigger(): Trigger {
    const first = this.next<string | Trigger>();
    if (typeof first !== 'string') return first;
    return {
      kind: 'change',
      eventId: first,
      id: this.next(),
      time: this.next(),
      expired: this.next(),
      item: this.item(),
      previous: this.item(),
      recreated: this.item(),
    };
  }

  private item(): Item | undefined {
    let count = this.next<number>();
    if (count === NO_ITEM) return undefined;
    const item: Item = {};
    while (count-- > 0) setOwn(item, this.packed.names[this.next<number>()]!, this.attribute());
    return item;
  }

  private attribute(): Attribute {
    const value = this.next<string | boolean | number | Attribute>();
    if (typeof value === 'string') return { S: value };
    if (typeof value === 'boolean') return { BOOL: value };
    if (typeof value === 'object') return value;
    if (value === NUMBER) return { N: this.next() };
    if (value === MAP) return { M: this.item() };
    const elements: Attribute[] = [];
    for (let count = this.next<number>(); count > 0; count--) elements.push(this.attribute());
    return { L: elements };
  }

  private next<T>(): T {
    return this.packed.values[this.position++] as T;
  }
}
