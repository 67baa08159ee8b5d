// A script shares its thread's global scope, where it may declare or replace anything. In the thread's
// bundle, these stand for the globals of the same names.
export const { Array, ArrayBuffer, Atomics, BigInt, Boolean, Date, Error, Float32Array, Float64Array } =
  globalThis;
export const { Map, Math, Number, Object, Promise, Proxy, Reflect, RegExp, Set, String, Symbol } = globalThis;
export const { TypeError, Uint8Array, URLSearchParams, WeakMap, WeakSet } = globalThis;

const { parse, stringify } = globalThis.JSON;

type Replacer = (this: Record<string, unknown>, name: string, value: unknown) => unknown;

/** Ignores a `toJSON` that the script has given to all arrays or objects. */
const asItIs: Replacer = function (name) {
  return this[name];
};

export const JSON = {
  parse,
  stringify: (value: unknown, replacer?: Replacer, indent?: number): string =>
    stringify(value, replacer ?? ('toJSON' in [] ? asItIs : undefined), indent),
};
