/**
 * Returns a function that gives an object a lazy property. The property is computed when it is first read, and
 * is an ordinary one from then on.
 *
 * Call this once, and use the result on each object. A getter in an object literal would be simpler, but it keeps
 * everything in its call from being collected cheaply, which costs more than all the rest of a small handler.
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
  return (owner) => {
    Object.defineProperty(owner, name, descriptor);
  };
}
