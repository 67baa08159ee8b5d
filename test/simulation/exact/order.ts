/** An outside write to the source. The function takes its steps in order. */
export interface Order {
  /** Unique, and growing with every order. */
  v: number;
  amount: number;
  steps: Step[];
  /** The call first asks the API, which refuses once. After a refusal it throws before the step at this index. */
  throwsAt?: number;
}

/** `key` and `to` name items of `totals`. */
export type Step =
  /** Adds the amount by a read and a write, by those with a request between them, or by CAS. */
  | { kind: 'add' | 'addAroundRequest' | 'swap'; key: string }
  /** Adds 1 to a counter, and does not look at the total. */
  | { kind: 'count'; key: string }
  /** Inserts the item. Only if that succeeds does it add 1 to `claims` and leave a paper. */
  | { kind: 'claim'; key: string }
  | { kind: 'transfer'; key: string; to: string }
  /** Draws the next number, by a counter or by a read and a write, and leaves a paper under it. */
  | { kind: 'ticket' | 'invoice' }
  /** Adds the amount to the total of the order's own item, which a delete of that item resets. */
  | { kind: 'addToItem' }
  | { kind: 'request' }
  | { kind: 'timer'; tick: Tick };

/** A timer's context. Each firing adds the amount to `key`, and arms the next while any are left. */
export interface Tick {
  name: string;
  key: string;
  amount: number;
  left: number;
  delay: number;
  /** The next timer has the reference of this one. */
  keepsReference: boolean;
  /** The callback makes a request after its writes. */
  requests: boolean;
}

export interface Total {
  count: number;
}

/** Names the order for which it was written. */
export interface Paper {
  v: number;
}
