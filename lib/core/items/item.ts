/**
 * Items stay in DynamoDB's JSON form throughout the engine, as they are in stream records: numbers
 * are text and binary is base64. Nothing is lost that way, and an item passes through JSON unchanged.
 */
export interface Attribute {
  S?: string;
  N?: string;
  B?: string;
  BOOL?: boolean;
  NULL?: boolean;
  M?: Item;
  L?: Attribute[];
  SS?: string[];
  NS?: string[];
  BS?: string[];
}

export type Item = Record<string, Attribute>;

/** The one attribute under which tablewake keeps what it adds to an item. */
export const RESERVED = '_tablewake';

export interface KeyAttribute {
  readonly name: string;
  readonly type: 'S' | 'N' | 'B';
}

export interface KeySchema {
  readonly partitionKey: KeyAttribute;
  readonly sortKey?: KeyAttribute;
}

export interface IndexSchema extends KeySchema {
  readonly name: string;
  /** The index holds only some attributes of its items. */
  readonly partial?: true;
}

/** A table as DynamoDB described it when the function last passed the gate. */
export interface TableSchema extends KeySchema {
  readonly name: string;
  readonly ttlAttribute?: string;
  readonly indexes: readonly IndexSchema[];
}

export function keyAttributes({ partitionKey, sortKey }: KeySchema): KeyAttribute[] {
  return sortKey ? [partitionKey, sortKey] : [partitionKey];
}

/** Sets a property even when its name is `__proto__`, which plain assignment would swallow. */
export function setOwn<T>(target: Record<string, T>, name: string, value: T): void {
  if (name !== '__proto__') target[name] = value;
  else Object.defineProperty(target, name, { value, enumerable: true, writable: true, configurable: true });
}

/** Reads a property without finding `constructor` and its like on the prototype. */
export function getOwn<T>(source: Readonly<Record<string, T>>, name: string): T | undefined {
  return Object.hasOwn(source, name) ? source[name] : undefined;
}
