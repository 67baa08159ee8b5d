import { readText } from '../tooling/data/text.ts';
import { UserError } from '../core/errors.ts';
import type { Overrides } from '../local/dev/bindings.ts';
import type { Pairs } from './arguments.ts';

/** The options that `run` and `dev` share. */
export interface BindingOptions {
  readonly function?: string;
  readonly bind?: Pairs;
  readonly constant?: Pairs;
  readonly url?: Pairs;
  readonly secret?: Pairs;
  readonly allowRemote?: boolean;
}

export function overridesFrom({ bind, constant, url, secret, allowRemote }: BindingOptions): Overrides {
  return {
    tables: bind ?? new Map(),
    constants: new Map(Array.from(constant ?? [], ([name, text]) => [name, constantFrom(name, text)])),
    urls: url ?? new Map(),
    secrets: new Map(Array.from(secret ?? [], ([name, file]) => [name, readText(file).trim()])),
    allowRemote: allowRemote === true,
  };
}

/** A constant is JSON, or else plain text. Text that starts like JSON is refused, as the shell may have mangled it. */
function constantFrom(name: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    if (!/^\s*[[{"]/.test(text)) return text;
    throw new UserError(
      `The constant ${name} starts like JSON, and is not JSON: ${text}. Put it in single quotes, so that the shell keeps its double ones.`,
    );
  }
}
