import type { Trigger } from '../../core/trigger.ts';
import { setOwn, type Attribute, type Item } from '../../core/items/item.ts';

/**
 * Triggers as flat lists, in which form they cross to a thread. An item has a small object for each of its values,
 * and both JSON and a structured clone copy those several times more slowly than flat lists.
 */
export interface Packed {
  /** Kinds, counts and positions in `names`, in the order in which they are met. */
  readonly shape: Int32Array;
  readonly values: unknown[];
  /** Each attribute name, once. */
  readonly names: string[];
}

/** Marks a trigger or an attribute of a rarer kind, which is put into `values` as it is. */
const WHOLE = 0;
// The other kinds of trigger.
const CHANGE = 1;
const EXPIRY = 2;
// The other kinds of attribute.
const STRING = 1;
const NUMBER = 2;
const TRUE = 3;
const FALSE = 4;
const MAP = 5;
const LIST = 6;
/** Stands in place of an item's count of attributes when there is no item. */
const NO_ITEM = -1;

/** `withPrevious` says whether an update's old image goes too. */
export function pack(triggers: readonly Trigger[], withPrevious: boolean): Packed {
  const packer = new Packer();
  for (const trigger of triggers) packer.trigger(trigger, withPrevious);
  return { shape: new Int32Array(packer.shape), values: packer.values, names: [...packer.names.keys()] };
}

class Packer {
  readonly shape: number[] = [];
  readonly values: unknown[] = [];
  readonly names = new Map<string, number>();

  trigger(trigger: Trigger, withPrevious: boolean): void {
    if (trigger.kind !== 'change') return this.add(WHOLE, trigger);
    this.shape.push(trigger.expired ? EXPIRY : CHANGE);
    this.values.push(trigger.eventId, trigger.source, trigger.id, trigger.time);
    this.item(trigger.item);
    this.item(withPrevious || !trigger.item ? trigger.previous : undefined);
    this.item(trigger.recreated);
  }

  private item(item: Item | undefined): void {
    const { shape } = this;
    // The count comes before the attributes, and is filled in as they are added.
    const countAt = shape.length;
    shape.push(item ? 0 : NO_ITEM);
    for (const name in item) {
      if (!Object.prototype.hasOwnProperty.call(item, name)) continue;
      shape[countAt]!++;
      shape.push(this.positionOf(name));
      this.attribute(item[name]!);
    }
  }

  private positionOf(name: string): number {
    const known = this.names.get(name);
    if (known !== undefined) return known;
    const position = this.names.size;
    this.names.set(name, position);
    return position;
  }

  private attribute(attribute: Attribute): void {
    if (attribute.S !== undefined) this.add(STRING, attribute.S);
    else if (attribute.N !== undefined) this.add(NUMBER, attribute.N);
    else if (attribute.BOOL !== undefined) this.shape.push(attribute.BOOL ? TRUE : FALSE);
    else if (attribute.M) {
      this.shape.push(MAP);
      this.item(attribute.M);
    } else if (attribute.L) {
      this.shape.push(LIST, attribute.L.length);
      for (const element of attribute.L) this.attribute(element);
    } else this.add(WHOLE, attribute);
  }

  private add(kind: number, value: unknown): void {
    this.shape.push(kind);
    this.values.push(value);
  }
}

/** Gives the triggers back one by one. It must read the lists in exactly the order in which `Packer` wrote them. */
export class Unpacker {
  private shapeAt = 0;
  private valueAt = 0;

  constructor(private readonly packed: Packed) {}

  trigger(): Trigger {
    const kind = this.next();
    if (kind === WHOLE) return this.value();
    return {
      kind: 'change',
      eventId: this.value(),
      source: this.value(),
      id: this.value(),
      time: this.value(),
      expired: kind === EXPIRY || undefined,
      item: this.item(),
      previous: this.item(),
      recreated: this.item(),
    };
  }

  private item(): Item | undefined {
    const count = this.next();
    if (count === NO_ITEM) return undefined;
    const item: Item = {};
    for (let index = 0; index < count; index++) {
      const name = this.packed.names[this.next()]!;
      setOwn(item, name, this.attribute());
    }
    return item;
  }

  private attribute(): Attribute {
    const kind = this.next();
    if (kind === STRING) return { S: this.value() };
    if (kind === NUMBER) return { N: this.value() };
    if (kind === TRUE || kind === FALSE) return { BOOL: kind === TRUE };
    if (kind === MAP) return { M: this.item() };
    if (kind === WHOLE) return this.value();
    const elements: Attribute[] = [];
    for (let count = this.next(); count > 0; count--) elements.push(this.attribute());
    return { L: elements };
  }

  private next(): number {
    return this.packed.shape[this.shapeAt++]!;
  }

  private value<T>(): T {
    return this.packed.values[this.valueAt++] as T;
  }
}
