// A script shares its thread's global scope with the runtime, and may replace anything in it. So the built-ins
// are saved here before the script loads, and the bundler makes the runtime's code use these in their place.
export const { Array, ArrayBuffer, Atomics, BigInt, Boolean, Date, Error, Float32Array, Float64Array } =
  globalThis;
export const { Map, Math, Number, Object, Promise, Proxy, Reflect, RegExp, Set, String, Symbol } = globalThis;
export const { TypeError, Uint8Array, URLSearchParams, WeakMap, WeakSet } = globalThis;

const { parse, stringify } = globalThis.JSON;

type Replacer = (this: Record<string, unknown>, name: string, value: unknown) => unknown;

/** Ignores a `toJSON` that the script has given to all arrays or objects. */
const ignoreToJson: Replacer = function (name) {
  return this[name];
};

export const JSON = {
  parse,
  stringify: (value: unknown, replacer?: Replacer, indent?: number): string =>
    stringify(value, replacer ?? ('toJSON' in [] ? ignoreToJson : undefined), indent),
};
