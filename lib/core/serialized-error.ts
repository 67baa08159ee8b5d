import { printable } from './items/json.ts';

const MAX_TEXT = 8000;

/** Whatever a handler threw, as data. */
export interface SerializedError {
  /** As `String(error)` has it: "TypeError: x is not a function". */
  readonly error: string;
  readonly stack?: string;
}

export function serializeError(thrown: unknown): SerializedError {
  try {
    const stack = thrown instanceof Error ? thrown.stack : undefined;
    const cause =
      thrown instanceof Error && thrown.cause !== undefined ? `\nCaused by: ${printable(thrown.cause)}` : '';
    return {
      error: printable(thrown).slice(0, MAX_TEXT),
      stack: stack && (stack + cause).slice(0, MAX_TEXT),
    };
  } catch {
    return { error: 'A value that cannot be printed was thrown.' };
  }
}
