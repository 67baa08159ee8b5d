import { isDeepStrictEqual } from 'node:util';
import { messageOf, UserError } from '../../core/errors.ts';
import { BaseUrl } from '../../io/http/base-url.ts';
import type { BindingSpec } from '../../core/spec/spec.ts';

/** The spec travels in the state machine's input, and the control row holds it twice. */
const MAX_BINDINGS_BYTES = 100_000;

/** Refuses bindings whose values cannot work. Their names are checked with the code, in tooling/check. */
export function checkBindingValues(bindings: Readonly<Record<string, BindingSpec>>): void {
  for (const [name, binding] of Object.entries(bindings)) {
    try {
      checkValue(binding);
    } catch (error) {
      throw new UserError(`The binding ${name} is not valid. ${messageOf(error)}`, { cause: error });
    }
  }
  const bytes = Buffer.byteLength(JSON.stringify(bindings));
  if (bytes > MAX_BINDINGS_BYTES)
    throw new UserError(
      `The bindings take ${bytes} bytes, and the limit is ${MAX_BINDINGS_BYTES}. Keep large constants in a table.`,
    );
}

function checkValue(binding: BindingSpec): void {
  // The constructor throws if the URL cannot be a base.
  if (binding.kind === 'url') new BaseUrl(binding.url);
  if (binding.kind === 'constant' && !isPlainJson(binding.value))
    throw new Error('A constant must be plain JSON.');
}

function isPlainJson(value: unknown): boolean {
  const json: string | undefined = JSON.stringify(value);
  return json !== undefined && isDeepStrictEqual(value, JSON.parse(json));
}
