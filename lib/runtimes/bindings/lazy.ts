/**
 * A property that is worked out when first read, and is an ordinary one from then on. Make the descriptor once
 * and define it on each object: a getter in an object literal would keep its whole call from being collected
 * cheaply, which costs more than all the rest of a small handler.
 */
export function lazy<Owner extends object>(
  name: string,
  compute: (owner: Owner) => unknown,
  enumerable = true,
): (owner: Owner) => void {
  function set(this: Owner, value: unknown): void {
    Reflect.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
  }
  function get(this: Owner): unknown {
    const value = compute(this);
    Reflect.defineProperty(this, name, { value, writable: true, enumerable, configurable: true });
    return value;
  }
  const descriptor = { get, set, enumerable, configurable: true };
  return (owner) => void Object.defineProperty(owner, name, descriptor);
}
