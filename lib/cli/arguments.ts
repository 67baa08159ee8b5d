import { InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';

/** The values of an option that is given as `name=value`, any number of times. */
export type Pairs = ReadonlyMap<string, string>;

export function pairs(text: string, earlier: Pairs = new Map()): Pairs {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Write a name, "=" and a value.');
  if (earlier.has(name)) throw new InvalidArgumentError(`It is given twice for ${name}.`);
  return new Map(earlier).set(name, value!);
}

/** A field alone is the source's. */
export function keyField(text: string, earlier?: Pairs): Pairs {
  return pairs(text.includes('=') ? text : `source=${text}`, earlier);
}

/** In milliseconds. The library skips what it cannot read, so every part must be a number with a unit. */
export function duration(text: string): number {
  const parts = text.trim().split(/(?<=[a-z])\s*(?=\d)/i);
  if (parts.every((part) => /^\d+(\.\d+)?\s*[a-z]+$/i.test(part) && parseDuration(part) !== null))
    return parseDuration(text)!;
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
