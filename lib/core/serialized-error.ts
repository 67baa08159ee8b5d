import { printable } from './items/json.ts';

const MAX_CHARACTERS = 8000;

/** Whatever a handler threw, as data. */
export interface SerializedError {
  /** The error as `String` prints it, such as "TypeError: x is not a function". */
  readonly error: string;
  readonly stack?: string;
}

export function serializeError(value: unknown): SerializedError {
  try {
    return {
      error: printable(value).slice(0, MAX_CHARACTERS),
      stack: value instanceof Error ? stackWithCause(value) : undefined,
    };
  } catch {
    return { error: 'A value that cannot be printed was thrown.' };
  }
}

function stackWithCause({ stack, cause }: Error): string | undefined {
  if (!stack) return stack;
  const text = cause === undefined ? stack : `${stack}\nCaused by: ${printable(cause)}`;
  return text.slice(0, MAX_CHARACTERS);
}
