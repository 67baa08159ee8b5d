// Runs in the thread that loads a module to read its declaration.
import { parentPort } from 'node:worker_threads';
import { describeThrown } from '../../calls/thrown.ts';
import { UserError } from '../../errors.ts';
import { checkDefinition } from '../../module/check.ts';
import type { Declared } from '../../module/define.ts';

export type DeclaredKinds = Readonly<Record<string, Declared<unknown>['kind']>>;
export type DeclarationAnswer = { readonly kinds: DeclaredKinds } | { readonly fault: string };

export async function tell(load: () => Promise<{ default?: unknown }>): Promise<void> {
  parentPort!.postMessage(await answerFor(load));
}

async function answerFor(load: () => Promise<{ default?: unknown }>): Promise<DeclarationAnswer> {
  try {
    const { bindings = {} } = checkDefinition((await load()).default).declaration;
    return { kinds: Object.fromEntries(Object.entries(bindings).map(([name, { kind }]) => [name, kind])) };
  } catch (thrown) {
    if (thrown instanceof UserError) return { fault: thrown.message };
    const { error, stack } = describeThrown(thrown);
    return { fault: `The module did not load: ${error}${stack?.match(/\n\s+at .*/)?.[0] ?? ''}` };
  }
}
