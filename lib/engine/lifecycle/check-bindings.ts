import { isDeepStrictEqual } from 'node:util';
import { UserError } from '../../core/errors.ts';
import { BaseUrl } from '../../io/http/base-url.ts';
import type { BindingSpec } from '../../core/spec/spec.ts';

/** The spec travels in the state machine's input, and the control row holds it twice. */
const MAX_BINDINGS_BYTES = 100_000;

/** Refuses binding values that cannot work. Their names are for `lib/check`. */
export function checkBindingValues(bindings: Readonly<Record<string, BindingSpec>>): void {
  for (const [name, binding] of Object.entries(bindings)) {
    try {
      if (binding.kind === 'url') new BaseUrl(binding.url);
      if (
        binding.kind === 'constant' &&
        !isDeepStrictEqual(binding.value, JSON.parse(JSON.stringify(binding.value) ?? '0'))
      )
        throw new Error('A constant must be plain JSON.');
    } catch (error) {
      throw new UserError(`The binding ${name} is not valid. ${(error as Error).message}`, { cause: error });
    }
  }
  const bytes = Buffer.byteLength(JSON.stringify(bindings));
  if (bytes > MAX_BINDINGS_BYTES)
    throw new UserError(
      `The bindings take ${bytes} bytes, and the limit is ${MAX_BINDINGS_BYTES}. Keep large constants in a table.`,
    );
}
