import { ExactNumber } from '../../../core/items/exact-number.ts';
import { markNumber, unquoteNumbers } from '../../../core/items/json.ts';

/** Makes the script's own `JSON.stringify` write a long number as a number, with every digit. */
export function stringifyExactly(): void {
  const { stringify } = globalThis.JSON;
  // `toJSON` can return a long number only as a marked string, whose quotes are removed afterwards. Until a
  // script has stringified such a number, that search is skipped.
  let marked = false;
  ExactNumber.prototype.toJSON = function (): string {
    marked = true;
    return markNumber(this);
  };
  globalThis.JSON.stringify = (value: unknown, replacer?: unknown, indent?: string | number): string => {
    const text = stringify(value, replacer as null, indent);
    return marked && text ? unquoteNumbers(text) : text;
  };
}
