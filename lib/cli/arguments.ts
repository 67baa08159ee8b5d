import { InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';

/** The values of an option that is given as `name=value`, any number of times. */
export type Pairs = ReadonlyMap<string, string>;

export function pairs(text: string, earlier: Pairs = new Map()): Pairs {
  const equals = text.indexOf('=');
  if (equals < 1) throw new InvalidArgumentError('Write a name, "=" and a value.');
  const name = text.slice(0, equals);
  const value = text.slice(equals + 1);
  if (earlier.has(name)) throw new InvalidArgumentError(`It is given twice for ${name}.`);
  return new Map(earlier).set(name, value);
}

/** Reads `name=field`. A field without a name is the key of the source table. */
export function keyField(text: string, earlier?: Pairs): Pairs {
  return pairs(text.includes('=') ? text : `source=${text}`, earlier);
}

/** Reads a duration such as `1h 30m`, and returns it in milliseconds. */
export function duration(text: string): number {
  // The library silently skips what it cannot read, so each part is checked on its own.
  const parts = text.trim().split(/(?<=[a-z])\s*(?=\d)/i);
  const isReadable = parts.every(
    (part) => /^\d+(\.\d+)?\s*[a-z]+$/i.test(part) && parseDuration(part) !== null,
  );
  const ms = isReadable ? parseDuration(text) : null;
  if (ms !== null) return ms;
  throw new InvalidArgumentError('Write a number with a unit, such as 90s, 15m, 25h or 7d.');
}

export function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Write a whole number from 1 up.');
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Write a number up to 65535, or 0 for any free port.');
}
